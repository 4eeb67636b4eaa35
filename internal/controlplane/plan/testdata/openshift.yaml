controllerAvailabilityPolicy: SingleReplica
platform: {type: None}
infraID: shift-01234
issuerURL: https://kubernetes.default.svc
imageContentSources: [{source: source.example.com/a, mirrors: [mirror.example.com/a]}]
networking:
  networkType: OVNKubernetes
  clusterNetwork: [{cidr: 10.132.0.0/14}]
  serviceNetwork: [{cidr: 172.31.0.0/16}]
configuration:
  oauth:
    tokenConfig: {accessTokenInactivityTimeout: 10m}
    identityProviders:
    - {name: local, type: HTPasswd, htpasswd: {fileData: {name: users}}}
    - {name: sso, type: OpenID, openID: {issuer: "https://sso.example.com", clientID: id, clientSecret: {name: client}, claims: {groups: [groups]}}}
    - {name: directory, type: LDAP, mappingMethod: add, ldap: {url: "ldaps://ldap.example.com/dc=example?uid", ca: {name: ca}, attributes: {id: [dn]}}}
    - {name: hub, type: GitHub, github: {clientID: id, clientSecret: {name: client}, organizations: [example]}}
hangar:
  id: 0123456789ab
  domain: shift.example.com
  release:
    image: registry.example.com/release@sha256:0
    version: 4.21.0
    kubernetesVersion: 1.34.9
    featureSets: {Default: "OpenShiftPodSecurityAdmission=false,VolumeAttributesClass=true"}
    images: {docker-builder: registry.example.com/builder, deployer: registry.example.com/deployer, apiserver-network-proxy: registry.example.com/proxy}
    programs: [{name: openshift-apiserver}, {name: oauth-server}]
