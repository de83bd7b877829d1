apiVersion: gkeonprem.googleapis.com/v1
kind: BareMetalCluster
metadata:
  name: bm-site
spec:
  description: Runs the plant's workloads
  # Google assigns the membership, so a first plan shows it as known after apply.
  adminClusterMembership: ${{ ref("BareMetalAdminCluster/bm-admin").fleet.membership }}
  bareMetalVersion: ${{ vars.version }}
  controlPlane:
    controlPlaneNodePoolConfig:
      nodePoolConfig:
        operatingSystem: LINUX
        nodeConfigs:
          - nodeIp: 10.50.1.11
  networkConfig:
    islandModeCidr:
      podAddressCidrBlocks: [172.26.0.0/16]
      serviceAddressCidrBlocks: [172.27.0.0/20]
  loadBalancer:
    vipConfig: {controlPlaneVip: 10.50.1.10, ingressVip: 10.50.1.100}
    portConfig: {controlPlaneLoadBalancerPort: 443}
    metalLbConfig:
      addressPools:
        - {pool: services, addresses: [10.50.1.100-10.50.1.119]}
  storage:
    lvpNodeMountsConfig: {path: /srv/disks, storageClass: local-disks}
    lvpShareConfig:
      lvpConfig: {path: /srv/shared, storageClass: local-shared}
  securityConfig:
    authorization:
      # Connect Gateway admits only these accounts, so list the one that runs windlass.
      adminUsers:
        - username: platform@example.com
