name: python
allow_network: true
packages: {clients: [pip]}
