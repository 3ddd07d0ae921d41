channels: [conda-forge]
dependencies:
  - rust=1.96.0
  - rust-std-wasm32-unknown-unknown=1.96.0
  - nodejs=24
  - python=3.12
  - pip
  - redis-server
  - postgresql
  - binaryen
