# Copy to .github/workflows/. It gates each pull request against its base, and is red only for what that broke.
# Set the repository variable WARPSIFT_REPOSITORY to the OWNER/NAME that holds warpsift, and WARPSIFT_REF to a commit.
# With a GPU runner, also set WARPSIFT_GPU_RUNNER to its label.
name: warpsift

on:
  pull_request:
    types: [opened, synchronize, reopened, labeled]

permissions:
  contents: read

concurrency:
  group: warpsift-${{ github.ref }}
  cancel-in-progress: true

env:
  # The file that declares your kernels, from the root of your repository.
  TARGET: kernels/targets.py

jobs:
  check:
    name: check on ${{ matrix.device }}
    strategy:
      fail-fast: false
      matrix:
        # A fork's code does not get to run on your own machine.
        device: ${{ fromJSON(vars.WARPSIFT_GPU_RUNNER && !github.event.pull_request.head.repo.fork && '["cpu", "cuda"]' || '["cpu"]') }}
    runs-on: ${{ matrix.device == 'cuda' && vars.WARPSIFT_GPU_RUNNER || 'ubuntu-24.04' }}
    container:
      image: nvidia/cuda:13.0.1-devel-ubuntu24.04
      options: ${{ matrix.device == 'cuda' && '--gpus all' || '--init' }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
        working-directory: change
    steps:
      - name: Install git and Python
        working-directory: .
        run: apt-get update && apt-get install --yes --no-install-recommends git python3-venv
      - uses: actions/checkout@v4
        with:
          path: change
          fetch-depth: 2
          persist-credentials: false
      # The change is checked out as merged, so its first parent differs from it by this pull request alone.
      - name: Check out the base
        run: git worktree add --detach ../base HEAD^1

      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.WARPSIFT_REPOSITORY }}
          ref: ${{ vars.WARPSIFT_REF }}
          path: warpsift
          persist-credentials: false
      - uses: actions/cache@v4
        with:
          path: warpsift/build
          key: warpsift-${{ vars.WARPSIFT_REF }}
      - name: Build warpsift
        run: |
          # A checkout is newer than a cached build of the same commit.
          git -C ../warpsift ls-files -z | (cd ../warpsift && xargs -0 touch --date=@0)
          ../warpsift/dev run --version

      # For a plugin, build it here in both . and ../base.
      - name: Install what the kernels need
        run: python3 -m venv ../venv && ../venv/bin/pip install --requirement requirements.txt

      - name: Check
        env:
          DEVICE: ${{ matrix.device }}
          # A pull request with this label must also show a case that it fixes.
          IS_FIX: ${{ contains(github.event.pull_request.labels.*.name, 'kernel-fix') }}
        run: |
          flags=(--target "$TARGET" --device "$DEVICE" --python ../venv/bin/python)
          if [[ -e ../base/$TARGET ]]; then flags+=(--baseline "../base/$TARGET" "--expect-fix=$IS_FIX"); fi
          ../warpsift/build/bin/warpsift check "${flags[@]}"

      - name: Show the summary
        if: ${{ !cancelled() && hashFiles('change/warpsift-out/summary.md') != '' }}
        run: cat warpsift-out/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: warpsift-${{ matrix.device }}
          path: change/warpsift-out
