name: go
allow_network: true
packages: {clients: [go]}

# Wherever your own are, the sandbox cannot write them.
environment:
  GOPATH: ${HOME}/go
  GOMODCACHE: ${HOME}/go/pkg/mod
