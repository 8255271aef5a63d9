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
    name: ${{ matrix.platform.target }}, Python ${{ matrix.python }}
    runs-on: ${{ matrix.platform.runner }}
    strategy:
      fail-fast: false
      matrix:
        # The first gives the abi3 wheel, which serves every later Python that has a GIL.
        python: ["3.11", "3.14t"]
        platform:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-latest, policy: "2_28" }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm, policy: "2_28" }
          - { target: x86_64-unknown-linux-musl, runner: ubuntu-latest, policy: musllinux_1_2 }
          - { target: aarch64-apple-darwin, runner: macos-latest }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: x86_64-pc-windows-msvc, runner: windows-latest }
        exclude:
          # Python's Alpine images, which test the musl wheel, have no free-threaded build.
          - { python: "3.14t", platform: { target: x86_64-unknown-linux-musl } }
    defaults:
      run:
        shell: bash
    env:
      TEST: >-
        pip install hypothesis pandas pytest scipy && python -m pytest
        tests/test_laws.py tests/test_model.py tests/test_fixed_point.py tests/test_predicting.py
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.platform.target }}
          manylinux: ${{ matrix.platform.policy }}
          args: >-
            --release --locked --out dist
            --interpreter ${{ runner.os == 'Linux' && format('python{0}', matrix.python) || 'python' }}
      - name: Test the wheel
        if: matrix.platform.policy != 'musllinux_1_2'
        env:
          # Windows has neither fork nor Unix's permissions.
          PYTEST_ADDOPTS: ${{ runner.os == 'Windows' && '-k "not fork and not permissions"' || '' }}
        run: |
          pip install dist/*.whl
          python examples/demo.py
          sh -c "$TEST"
      - name: Test the wheel on Alpine
        if: matrix.platform.policy == 'musllinux_1_2'
        env:
          # scikit-learn has no musl wheels. Only estimators need it, and one test unpickles some.
          PYTEST_ADDOPTS: -k "not every_format_version"
        run: >-
          docker run --env PYTEST_ADDOPTS --volume "$PWD:/src" --workdir /src python:3.11-alpine
          sh -c "pip install --no-deps dist/*.whl tqdm && $TEST"
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.platform.target }}-${{ matrix.python }}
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
