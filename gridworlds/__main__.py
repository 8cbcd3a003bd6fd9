"""`python -m gridworlds` is the `gridworlds` command."""

from gridworlds_launcher import main

if __name__ == "__main__":
    main()
