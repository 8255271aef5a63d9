name: wheels

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: .ci/run

  wheel:
    name: ${{ matrix.platform.name }}, Python ${{ matrix.python }}
    runs-on: ${{ matrix.platform.runner }}
    strategy:
      fail-fast: false
      matrix:
        # The first gives the abi3 wheel, which serves every later Python that has a GIL.
        python: ["3.11", "3.14t"]
        platform:
          - { name: linux-x86_64, runner: ubuntu-latest, policy: "2_28" }
          - { name: linux-aarch64, runner: ubuntu-24.04-arm, policy: "2_28" }
          - { name: musl-x86_64, runner: ubuntu-latest, policy: musllinux_1_2 }
          - { name: macos-arm64, runner: macos-latest }
          - { name: macos-x86_64, runner: macos-15-intel }
          - { name: windows-x86_64, runner: windows-latest }
        exclude:
          # Python's Alpine images, which test the musl wheel, have no free-threaded build.
          - { python: "3.14t", platform: { name: musl-x86_64 } }
    defaults:
      run:
        shell: bash
    env:
      TESTS: tests/test_laws.py tests/test_model.py tests/test_fixed_point.py
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: PyO3/maturin-action@v1
        with:
          manylinux: ${{ matrix.platform.policy }}
          args: >-
            --release --locked --out dist
            --interpreter ${{ runner.os == 'Linux' && matrix.python || 'python' }}
      - name: Test the wheel
        if: matrix.platform.policy != 'musllinux_1_2'
        run: |
          python -m pip install dist/*.whl hypothesis pandas pytest
          read -ra tests <<< "$TESTS"
          python -m pytest "${tests[@]}"
      - name: Test the wheel on Alpine
        if: matrix.platform.policy == 'musllinux_1_2'
        # scikit-learn has no musl wheels, and only the estimators need it.
        run: >-
          docker run --volume "$PWD:/src" --workdir /src python:3.11-alpine sh -c
          "pip install numpy pandas tqdm hypothesis pytest && pip install --no-deps dist/*.whl
          && python -m pytest tests/test_fixed_point.py"
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.platform.name }}-${{ matrix.python }}
          path: dist

  sdist:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
      - run: python -m pip install dist/*.tar.gz && python examples/demo.py
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist
