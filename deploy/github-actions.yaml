# For .github/workflows/pawl.yaml. It passes a pull request only if its tree was tested, reviewed and approved.
# Set the repository variables PAWL_GIT and PAWL_REV to the URL and the commit of the pawl that you use.
# Untried: it has been linted, and never run on GitHub.

name: pawl
on: pull_request

permissions:
  contents: read

jobs:
  evidence:
    runs-on: ubuntu-latest
    steps:
      - id: cache
        uses: actions/cache@v4
        with:
          path: ~/.cargo/bin/pawl
          key: pawl-${{ runner.os }}-${{ runner.arch }}-${{ vars.PAWL_REV }}

      # Before the checkout, so that the pull request's cargo settings have no say in the build.
      - name: Install pawl
        if: steps.cache.outputs.cache-hit != 'true'
        env:
          URL: ${{ vars.PAWL_GIT }}
          REV: ${{ vars.PAWL_REV }}
        run: |
          rustup toolchain install 1.95 --profile minimal
          cargo +1.95 install --locked --git "$URL" --rev "$REV" pawl

      - uses: actions/checkout@v4
        with:
          fetch-depth: 0

      - name: Check the project's own workflows
        if: hashFiles('.pawl/workflows/*.test.yaml') != ''
        run: pawl check && pawl test

      # The keys come from the base, so that a pull request cannot add its own. The commit is the branch's own,
      # because the merge that GitHub checks out is another tree once the base has moved.
      - name: Check the evidence
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
          HEAD: ${{ github.event.pull_request.head.sha }}
        run: |
          git fetch origin refs/notes/pawl:refs/notes/pawl
          git show "$BASE:.pawl/keys.pem" > "$RUNNER_TEMP/keys.pem"
          pawl verify "$HEAD" --key "$RUNNER_TEMP/keys.pem"
