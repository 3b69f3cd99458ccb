format: jb-book
root: book/00-start
parts:
  - caption: Losses
    chapters:
      - file: book/01-costs
      - file: book/02-scoring-rules
      - file: book/03-uncertain-costs
      - file: book/04-judging-forecasts
      - file: book/05-ranking
      - file: book/06-margin-losses
  - caption: Learning
    chapters:
      - file: book/07-estimation
      - file: book/08-model-selection
      - file: book/09-trees
      - file: book/10-boosting
  - caption: The paper's studies
    chapters:
      - file: book/11-cart-study
      - file: book/12-boosting-study
  - caption: Beyond the paper
    chapters:
      - file: book/13-fair-steps
      - file: book/14-fit-or-select
      - file: book/15-when-beta-pays
      - file: book/16-costs-by-case
      - file: book/17-defaults
  - caption: Use it
    chapters:
      - file: book/18-own-data
      - file: book/19-extending
  - caption: Verdicts
    chapters:
      - file: book/conclusions
      - file: book/errata
      - file: book/paper-map
  - caption: Reference
    chapters:
      - file: book/get
      - file: book/guide
      - file: book/notation
      - file: book/api
        sections:
          - file: book/api/losses
          - file: book/api/classifiers
          - file: book/api/judging
          - file: book/api/io
          - file: book/api/simulation
      - file: book/speed
      - file: book/contributing
      - file: book/bibliography
