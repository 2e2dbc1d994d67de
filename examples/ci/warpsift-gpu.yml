# Copy to .github/workflows/ beside warpsift.yml. It gates the pull requests of your own branches on your GPU.
#
# This file alone does not keep forks off the runner, since a pull request can add a workflow that asks for it.
# First put the runner in a runner group named warpsift-gpu, and limit the group's workflow access to
#   OWNER/NAME/.github/workflows/warpsift-gpu.yml@refs/heads/main
# docs/reference/ci.md in warpsift says what to do if you cannot.
name: warpsift-gpu

on:
  # GitHub takes the workflow for this event from your branch, so a pull request cannot edit the condition below.
  pull_request_target:
    types: [opened, synchronize, reopened, labeled, unlabeled]
    branches: [main]

permissions:
  contents: read

concurrency:
  group: warpsift-gpu-${{ github.event.pull_request.number }}
  cancel-in-progress: true

env:
  # The file that declares your kernels, from the root of your repository.
  TARGET: kernels/targets.py

jobs:
  check:
    name: check on cuda
    # Only someone who may push to this repository gets to run code on the GPU.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on:
      group: warpsift-gpu
    container:
      image: nvidia/cuda:13.0.1-devel-ubuntu24.04
      options: --init --gpus all
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - name: Install git and Python
        run: apt-get update && apt-get install --yes --no-install-recommends git python3-venv
      # Your own runner keeps its workspace between jobs.
      - name: Remove the last job's base and packages
        run: rm -rf base venv change
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.WARPSIFT_REPOSITORY }}
          ref: ${{ vars.WARPSIFT_REF }}
          path: warpsift
          persist-credentials: false
      - uses: actions/cache/restore@v4
        with:
          path: warpsift/build
          key: warpsift-cuda-13.0.1-${{ vars.WARPSIFT_REF }}
      - name: Build warpsift
        working-directory: warpsift
        run: |
          # A checkout is newer than a cached build of the same commit.
          git ls-files -z | xargs -0 touch --date=@0
          ./dev run --version

      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          path: change
          fetch-depth: 0
          persist-credentials: false
      # For a plugin, also build it here, in both . and ../base.
      - name: Check out the base, and install what the kernels need
        working-directory: change
        run: |
          git worktree add --detach ../base "$(git merge-base HEAD "origin/$GITHUB_BASE_REF")"
          python3 -m venv ../venv && ../venv/bin/pip install --requirement requirements.txt

      - name: Check
        working-directory: change
        env:
          IS_FIX: ${{ contains(github.event.pull_request.labels.*.name, 'kernel-fix') }}
          NARROWS: ${{ contains(github.event.pull_request.labels.*.name, 'kernel-narrowing') }}
        run: |
          flags=(--target "$TARGET" --device cuda --python ../venv/bin/python)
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
        if: ${{ !cancelled() }}
        with:
          name: warpsift-cuda
          path: change/warpsift-out
