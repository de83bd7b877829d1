# One admin cluster for all the sites on vSphere.
apiVersion: gkeonprem.googleapis.com/v1
kind: VmwareAdminCluster
metadata:
  name: shops-admin
spec:
  description: Manages the shops
  onPremVersion: ${{ vars.version }}
  bootstrapClusterMembership: projects/acme-edge/locations/us-west1/memberships/bootstrap-shops-admin
  imageType: ubuntu_cgv2
  enableAdvancedCluster: true
  vcenter:
    address: vcenter.retail.example.com
    datacenter: retail
    cluster: rack-a
    resourcePool: rack-a/Resources/kubernetes
    datastore: rack-a-ssd
  controlPlaneNode: {cpus: 4, memory: 16384, replicas: 3}
  networkConfig:
    vcenterNetwork: admin
    podAddressCidrBlocks: [172.20.0.0/16]
    serviceAddressCidrBlocks: [172.21.0.0/24]
    dhcpIpConfig: {enabled: true}
    hostConfig:
      dnsServers: [10.61.0.2]
      ntpServers: [10.61.0.3]
    haControlPlaneConfig:
      controlPlaneIpBlock:
        gateway: 10.61.0.1
        netmask: 255.255.255.0
        ips:
          - {ip: 10.61.0.11, hostname: admin-1}
          - {ip: 10.61.0.12, hostname: admin-2}
          - {ip: 10.61.0.13, hostname: admin-3}
  loadBalancer:
    vipConfig: {controlPlaneVip: 10.61.0.10}
    metalLbConfig: {enabled: true}
