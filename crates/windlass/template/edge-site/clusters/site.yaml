# The user cluster, where the app runs.
apiVersion: gkeonprem.googleapis.com/v1
kind: VmwareCluster
metadata:
  name: vm-site
spec:
  description: Runs the shop at the harbour site
  # Naming the admin cluster is enough to make this one wait for it.
  adminClusterMembership: projects/acme-edge/locations/us-west1/memberships/vm-admin
  onPremVersion: ${{ vars.version }}
  enableAdvancedCluster: true
  enableControlPlaneV2: true
  controlPlaneNode: {cpus: 4, memory: 8192, replicas: 1}
  networkConfig:
    vcenterNetwork: site
    podAddressCidrBlocks: [172.22.0.0/16]
    serviceAddressCidrBlocks: [172.23.0.0/20]
    dhcpIpConfig: {enabled: true}
    hostConfig:
      dnsServers: [10.40.0.2]
      ntpServers: [10.40.0.3]
    controlPlaneV2Config:
      controlPlaneIpBlock:
        gateway: 10.40.1.1
        netmask: 255.255.255.0
        ips:
          - {ip: 10.40.1.11, hostname: site-1}
  loadBalancer:
    vipConfig: {controlPlaneVip: 10.40.1.10, ingressVip: 10.40.1.100}
    metalLbConfig:
      addressPools:
        - {pool: services, addresses: [10.40.1.100-10.40.1.119]}
  dataplaneV2: {dataplaneV2Enabled: true}
  authorization:
    # Connect Gateway admits only these accounts, so list the one that runs windlass.
    adminUsers:
      - username: platform@example.com
