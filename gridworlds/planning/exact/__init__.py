"""The fast solver behind `solve` and `evaluate`. Each file uses only those listed after it.

optimum       optimal values, ties and the policy, for any reward
undiscounted  optimal values at γ = 1, and the loops that a policy never leaves
finishing     the policy that finishes soonest
iteration     modified policy iteration
problem       what is to be optimised, and its copy in the order of the sweeps
chain         the values and visits of one policy, by sweeps or by elimination
gauss_seidel  the sweeps
elimination   Gaussian elimination that never subtracts
sparse        transition matrices
precision     when two numbers count as equal, and sums that lose no digits
"""
