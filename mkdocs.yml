site_name: gridworlds
site_description: Declarative Gymnasium grid worlds, reference agents and exact tools for reward design.
exclude_docs: example_plugin/

theme:
  name: material
  font: false  # with equations as MathML, the site then needs no network
  palette: {primary: blue grey, accent: blue}
  features: [content.code.copy, navigation.footer, navigation.sections, toc.integrate]
extra_css: [style.css]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., agents]
          options:
            heading_level: 3
            members_order: source
            show_attribute_values: false
            show_labels: false
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

markdown_extensions:
  - admonition
  - attr_list
  - l2m4m:LaTeX2MathMLExtension
  - tables
  - toc: {permalink: true}
  - pymdownx.details
  - pymdownx.highlight
  - pymdownx.snippets: {base_path: [docs], check_paths: true}
  - pymdownx.superfences

validation:
  anchors: warn
  omitted_files: warn

nav:
  - Quick start: index.md
  - Gallery: gallery.md
  - Course:
      - About the course: course/index.md
      - 1. Bellman's equations: course/01-bellman.md
      - 2. MDPs and policy iteration: course/02-policy-iteration.md
      - 3. Q-learning and Sarsa: course/03-cliff.md
      - 4. Exploration: course/04-exploration.md
      - 5. Maximization bias: course/05-overestimation.md
      - 6. Why the step reward is −1: course/06-step-cost.md
      - 7. Shaping: course/07-shaping.md
      - 8. Proxy and true reward: course/08-intent.md
      - 9. Specification gaming: course/09-specification-gaming.md
      - 10. Learnt rewards and Goodhart's law: course/10-learnt-rewards.md
      - 11. From tables to networks: course/11-deep.md
      - For teachers: course/teachers.md
      - Grading: grading.md
      - The book, figure by figure: book.md
  - Guides:
      - Make a world: tutorial.md
      - Variables, rules and objects: rules.md
      - Environments: environments.md
      - Observations: observations.md
      - Planning: planning.md
      - Reward design: reward-design.md
      - More reward tools: reward-tools.md
      - Audit your own env: any-env.md
      - Will it hold on other maps?: other-maps.md
      - Learnt rewards: learnt-rewards.md
      - Tabular agents: agents.md
      - Deep agents: deep-agents.md
      - The JAX env and PPO: jax.md
      - Experiments: experiments.md
      - Pictures: pictures.md
      - The lab: lab.md
      - Plugins and tests: plugins.md
      - From toy text: toy-text.md
  - Reference:
      - World files: format.md
      - Commands: commands.md
      - Python API: api.md
      - Glossary: glossary.md
      - Benchmarks: benchmarks.md
      - Architecture: architecture.md
      - Changelog: changelog.md
