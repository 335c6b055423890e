name: node
allow_network: true
packages: {clients: [npm]}
