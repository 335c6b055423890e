name: rust
allow_network: true
packages: {clients: [cargo]}

# Wherever your own is, the sandbox cannot write it.
environment:
  CARGO_HOME: ${HOME}/.cargo
