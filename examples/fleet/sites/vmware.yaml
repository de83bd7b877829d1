# A shop: read once for each entry of `clusters` that matches shop-*.
apiVersion: gkeonprem.googleapis.com/v1
kind: VmwareCluster
metadata:
  name: ${{ cluster.name }}
spec:
  description: The shop in ${{ cluster.vars.town }}
  adminClusterMembership: ${{ ref("VmwareAdminCluster/shops-admin").fleet.membership }}
  onPremVersion: ${{ vars.version }}
  enableAdvancedCluster: true
  enableControlPlaneV2: true
  controlPlaneNode: {cpus: 4, memory: 8192, replicas: 1}
  networkConfig:
    vcenterNetwork: ${{ cluster.name }}
    podAddressCidrBlocks: [172.22.0.0/16]
    serviceAddressCidrBlocks: [172.23.0.0/20]
    dhcpIpConfig: {enabled: true}
    hostConfig:
      dnsServers: [10.61.0.2]
      ntpServers: [10.61.0.3]
    controlPlaneV2Config:
      controlPlaneIpBlock:
        gateway: ${{ cluster.vars.net }}.1
        netmask: 255.255.255.0
        ips:
          - ip: ${{ cluster.vars.net }}.11
            hostname: ${{ cluster.name }}-control
  loadBalancer:
    vipConfig:
      controlPlaneVip: ${{ cluster.vars.net }}.10
      ingressVip: ${{ cluster.vars.net }}.100
    metalLbConfig:
      addressPools:
        - pool: services
          addresses:
            - ${{ cluster.vars.net }}.100-${{ cluster.vars.net }}.119
  dataplaneV2: {dataplaneV2Enabled: true}
  authorization:
    adminUsers:
      - username: platform@example.com
---
apiVersion: gkeonprem.googleapis.com/v1
kind: VmwareNodePool
metadata:
  name: workers
  parent: ${{ cluster.name }}
spec:
  config: {replicas: 3, cpus: 4, memoryMb: 8192, imageType: ubuntu_cgv2, enableLoadBalancer: true}
