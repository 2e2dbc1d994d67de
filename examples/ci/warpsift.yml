# Copy to .github/workflows/. It gates each pull request against its base, on GitHub's runners and with no GPU.
# Set the repository variable WARPSIFT_REPOSITORY to the OWNER/NAME that holds warpsift, and WARPSIFT_REF to a
# commit. A pull request runs its own copy of this file, so nothing in it can protect a runner of yours.
# warpsift-gpu.yml is the gate for a GPU.
name: warpsift

on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]
  # These only build warpsift. Pull requests share the default branch's caches, but not each other's.
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: warpsift-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  # The file that declares your kernels, from the root of your repository.
  TARGET: kernels/targets.py

jobs:
  check:
    name: ${{ github.event_name == 'pull_request' && 'check on cpu' || 'cache warpsift' }}
    runs-on: ubuntu-24.04
    container:
      image: nvidia/cuda:13.0.1-devel-ubuntu24.04
      options: --init
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - name: Install git and Python
        run: apt-get update && apt-get install --yes --no-install-recommends git python3-venv
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.WARPSIFT_REPOSITORY }}
          ref: ${{ vars.WARPSIFT_REF }}
          path: warpsift
          persist-credentials: false
      - id: cache
        uses: actions/cache/restore@v4
        with:
          path: warpsift/build
          key: warpsift-cuda-13.0.1-${{ vars.WARPSIFT_REF }}
      - name: Build warpsift
        working-directory: warpsift
        run: |
          # A checkout is newer than a cached build of the same commit.
          git ls-files -z | xargs -0 touch --date=@0
          ./dev run --version
      # It is saved before any of the change's code runs, and also when the check then fails.
      - uses: actions/cache/save@v4
        if: steps.cache.outputs.cache-hit != 'true'
        with:
          path: warpsift/build
          key: ${{ steps.cache.outputs.cache-primary-key }}

      - uses: actions/checkout@v4
        if: github.event_name == 'pull_request'
        with:
          path: change
          fetch-depth: 2
          persist-credentials: false
      # For a plugin, also build it here, in both . and ../base.
      - name: Check out the base, and install what the kernels need
        if: github.event_name == 'pull_request'
        working-directory: change
        run: |
          # The change is checked out as merged, so its first parent lacks only this pull request.
          git worktree add --detach ../base HEAD^1
          python3 -m venv ../venv && ../venv/bin/pip install --requirement requirements.txt

      - name: Check
        if: github.event_name == 'pull_request'
        working-directory: change
        env:
          # A pull request with this label must also show a case that it fixes.
          IS_FIX: ${{ contains(github.event.pull_request.labels.*.name, 'kernel-fix') }}
          # A pull request with this label may narrow or loosen a contract, or drop an entry point.
          NARROWS: ${{ contains(github.event.pull_request.labels.*.name, 'kernel-narrowing') }}
        run: |
          flags=(--target "$TARGET" --device cpu --python ../venv/bin/python)
          if [[ -e ../base/$TARGET ]]; then
            flags+=(--baseline "../base/$TARGET")
            if [[ $IS_FIX == true ]]; then flags+=(--expect-fix); fi
            if [[ $NARROWS == true ]]; then flags+=(--allow-narrowing); fi
          fi
          ../warpsift/build/bin/warpsift check "${flags[@]}"

      - name: Show the summary
        if: ${{ !cancelled() && hashFiles('change/warpsift-out/summary.md') != '' }}
        run: cat change/warpsift-out/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() && github.event_name == 'pull_request' }}
        with:
          name: warpsift-cpu
          path: change/warpsift-out
