---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    app.kubernetes.io/managed-by: hangar
  name: nodepools.hypershift.openshift.io
spec:
  group: hypershift.openshift.io
  names:
    kind: NodePool
    listKind: NodePoolList
    plural: nodepools
    shortNames:
    - np
    - nps
    singular: nodepool
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterName
      name: Cluster
      type: string
    - jsonPath: .spec.replicas
      name: Desired Nodes
      type: integer
    - jsonPath: .status.replicas
      name: Current Nodes
      type: integer
    - jsonPath: .status.conditions[?(@.type=="AutoscalingEnabled")].status
      name: Autoscaling
      type: string
    - jsonPath: .status.conditions[?(@.type=="AutorepairEnabled")].status
      name: Autorepair
      type: string
    - jsonPath: .status.version
      name: Version
      type: string
    - jsonPath: .status.conditions[?(@.type=="UpdatingVersion")].status
      name: UpdatingVersion
      type: string
    - jsonPath: .status.conditions[?(@.type=="UpdatingConfig")].status
      name: UpdatingConfig
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: NodePool is a set of identically configured workers of one HostedCluster.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: The desired state of the pool.
            properties:
              arch:
                default: amd64
                description: The machines' architecture. Immutable.
                enum:
                - amd64
                - arm64
                - ppc64le
                - s390x
                type: string
                x-kubernetes-validations:
                - message: arch is immutable
                  rule: self == oldSelf
              autoScaling:
                description: Bounds for the number of machines, instead of replicas.
                  The autoscaler sizes the pool between them.
                properties:
                  max:
                    description: The maximum number of machines.
                    format: int32
                    minimum: 1
                    type: integer
                  min:
                    description: The minimum number of machines.
                    format: int32
                    minimum: 0
                    type: integer
                required:
                - max
                - min
                type: object
                x-kubernetes-validations:
                - message: max must be at least min
                  rule: self.max >= self.min
              clusterName:
                description: The HostedCluster, in the same namespace. Immutable.
                maxLength: 253
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: clusterName is immutable
                  rule: self == oldSelf
              config:
                description: ConfigMaps whose key config holds machine configuration.
                items:
                  description: |-
                    LocalObjectReference contains enough information to let you locate the
                    referenced object inside the same namespace.
                  properties:
                    name:
                      default: ""
                      description: |-
                        Name of the referent.
                        This field is effectively required, but due to backwards compatibility is
                        allowed to be empty. Instances of this type with an empty value here are
                        almost certainly wrong.
                        More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                      type: string
                  type: object
                  x-kubernetes-map-type: atomic
                maxItems: 10
                type: array
              hangar:
                description: Settings that only Hangar has.
                properties:
                  bootstrapFormat:
                    description: The form of the user data that a provider of Cluster
                      API gets. Ignition for OpenShift, and otherwise cloud-config,
                      if unset.
                    enum:
                    - ignition
                    - cloud-config
                    type: string
                  joinTimeout:
                    description: How long a new machine may take to become a node.
                      20m if unset.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of at least 1s, such as 20m
                      rule: duration(self) >= duration('1s')
                  openstack:
                    description: Further settings for OpenStack.
                    properties:
                      floatingIP:
                        description: Gives one machine a floating IP, with SSH open,
                          for as long as this is set.
                        properties:
                          machine:
                            description: The machine's name. If unset, the pool's
                              oldest.
                            maxLength: 63
                            type: string
                          sshFrom:
                            description: The IPv4 ranges that may connect. If unset,
                              all.
                            items:
                              description: CIDR is a range of addresses.
                              maxLength: 43
                              type: string
                              x-kubernetes-validations:
                              - message: must be an address range, such as 10.132.0.0/14
                                  or fd01::/48
                                rule: isCIDR(self)
                            maxItems: 10
                            type: array
                        type: object
                      ignition:
                        description: Glance stores each machine's whole configuration
                          there, for machines that cannot reach the ignition server.
                          Direct if unset.
                        enum:
                        - Direct
                        - Glance
                        type: string
                      image:
                        description: A disk image to upload to Glance, in place of
                          imageName and the release's own.
                        properties:
                          sha256:
                            description: The SHA-256 of that file, or of what it unpacks
                              to.
                            pattern: ^[0-9a-f]{64}$
                            type: string
                          url:
                            description: Where it is, as an http or https URL.
                            maxLength: 2048
                            pattern: ^https?://\S+$
                            type: string
                        required:
                        - sha256
                        - url
                        type: object
                      imageProperties:
                        additionalProperties:
                          type: string
                        description: Glance properties of an image that Hangar uploads.
                        maxProperties: 64
                        type: object
                      rootVolumeSize:
                        description: The size in GiB of a Cinder volume for each server
                          to boot from. If unset, only a flavor with no disk gets
                          one, of 50.
                        format: int32
                        minimum: 1
                        type: integer
                      serverGroupPolicy:
                        description: The policy of the pool's server group. soft-anti-affinity
                          if unset.
                        enum:
                        - affinity
                        - anti-affinity
                        - soft-affinity
                        - soft-anti-affinity
                        - none
                        type: string
                    type: object
                  unhealthyTimeout:
                    description: How long a node may be not Ready before autoRepair
                      replaces its machine. 8m if unset.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of at least 1s, such as 8m
                      rule: duration(self) >= duration('1s')
                type: object
              management:
                description: How machines are updated and repaired.
                properties:
                  autoRepair:
                    default: false
                    description: Replace machines whose nodes stay unhealthy.
                    type: boolean
                  inPlace:
                    description: Settings for InPlace.
                    properties:
                      maxUnavailable:
                        anyOf:
                        - type: integer
                        - type: string
                        description: How many may be out of service at once, as a
                          number or a percentage.
                        x-kubernetes-int-or-string: true
                    type: object
                  replace:
                    default:
                      rollingUpdate:
                        maxSurge: 1
                        maxUnavailable: 0
                      strategy: RollingUpdate
                    description: Settings for Replace.
                    properties:
                      rollingUpdate:
                        description: Settings for the rolling update.
                        properties:
                          maxSurge:
                            anyOf:
                            - type: integer
                            - type: string
                            description: How many extra machines may exist, as a number
                              or a percentage.
                            x-kubernetes-int-or-string: true
                          maxUnavailable:
                            anyOf:
                            - type: integer
                            - type: string
                            description: How many machines may be unavailable, as
                              a number or a percentage.
                            x-kubernetes-int-or-string: true
                        type: object
                      strategy:
                        description: Replace machines in a rolling update, or only
                          when they are deleted.
                        enum:
                        - RollingUpdate
                        - OnDelete
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: 'rollingUpdate needs strategy: RollingUpdate'
                      rule: '!has(self.rollingUpdate) || self.?strategy.orValue(''unset'')
                        == ''RollingUpdate'''
                  upgradeType:
                    description: Whether machines are replaced or updated in place.
                      Immutable.
                    enum:
                    - Replace
                    - InPlace
                    type: string
                    x-kubernetes-validations:
                    - message: upgradeType is immutable
                      rule: self == oldSelf
                required:
                - upgradeType
                type: object
                x-kubernetes-validations:
                - message: 'inPlace needs upgradeType: InPlace'
                  rule: '!has(self.inPlace) || self.upgradeType == ''InPlace'''
              nodeDrainTimeout:
                description: The longest that a drain may take. 0 means no limit.
                type: string
              nodeLabels:
                additionalProperties:
                  type: string
                description: Labels of each node.
                type: object
              nodeVolumeDetachTimeout:
                description: The longest wait for volumes to detach. 0 means no limit.
                type: string
              osImageStream:
                description: The machines' operating system.
                properties:
                  name:
                    description: The stream.
                    enum:
                    - rhel-9
                    - rhel-10
                    type: string
                required:
                - name
                type: object
              pausedUntil:
                description: 'Stops Hangar from changing the pool: "true", or an RFC
                  3339 time.'
                maxLength: 35
                type: string
                x-kubernetes-validations:
                - message: must be true, false or an RFC 3339 time, such as 2030-01-02T15:04:05Z
                  rule: self in ['true', 'false', 'True', 'False'] || self.matches('^\\d{4}-\\d\\d-\\d\\dT\\d\\d:\\d\\d:\\d\\d(\\.\\d+)?(Z|[-+]\\d\\d:\\d\\d)$')
                    && timestamp(self) > timestamp('0001-01-01T00:00:00Z')
              platform:
                description: Where the machines run.
                properties:
                  agent:
                    description: Settings for the agent platform.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  aws:
                    description: Settings for AWS.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  azure:
                    description: Settings for Azure.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  clusterAPI:
                    description: Settings for any provider of Cluster API.
                    properties:
                      failureDomain:
                        description: The failure domain of the machines.
                        maxLength: 256
                        type: string
                      machineTemplateRef:
                        description: The provider's machine template. Naming another
                          replaces the machines.
                        properties:
                          kind:
                            description: Its kind.
                            maxLength: 63
                            pattern: ^[A-Z][a-zA-Z0-9]*$
                            type: string
                          name:
                            description: Its name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - kind
                        - name
                        type: object
                    required:
                    - machineTemplateRef
                    type: object
                  gcp:
                    description: Settings for GCP.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  ibmcloud:
                    description: Settings for IBM Cloud.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  kubevirt:
                    description: Settings for KubeVirt.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  local:
                    description: Settings for local nodes.
                    properties:
                      hostPorts:
                        description: TCP ports of the machine's loopback that the
                          cluster's pods reach at 192.0.2.2.
                        items:
                          format: int32
                          maximum: 65535
                          minimum: 1
                          type: integer
                        maxItems: 256
                        type: array
                        x-kubernetes-list-type: atomic
                      mounts:
                        description: Directories and files that the nodes see, and
                          that their pods can mount as hostPath volumes.
                        items:
                          description: A LocalMount shares a path of the machine with
                            a node.
                          properties:
                            hostPath:
                              description: The absolute path on the machine.
                              maxLength: 4096
                              type: string
                            nodePath:
                              description: The absolute path in the node.
                              maxLength: 4096
                              type: string
                            readOnly:
                              description: True keeps the node from changing it.
                              type: boolean
                          required:
                          - hostPath
                          - nodePath
                          type: object
                        maxItems: 64
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  openstack:
                    description: Settings for OpenStack.
                    properties:
                      additionalPorts:
                        description: Additional ports of each server.
                        items:
                          description: OpenStackPortSpec describes an additional port
                            of a server.
                          properties:
                            allowedAddressPairs:
                              description: Additional addresses that it may use.
                              items:
                                description: OpenStackAddressPair is an additional
                                  address of a port.
                                properties:
                                  ipAddress:
                                    description: An address or a range.
                                    type: string
                                required:
                                - ipAddress
                                type: object
                              maxItems: 10
                              type: array
                            description:
                              description: Its description.
                              type: string
                            network:
                              description: Its network.
                              properties:
                                filter:
                                  description: A search that must find exactly one.
                                  properties:
                                    description:
                                      description: The description.
                                      type: string
                                    name:
                                      description: The name.
                                      type: string
                                    notTags:
                                      description: Does not have all of these tags.
                                      items:
                                        type: string
                                      type: array
                                    notTagsAny:
                                      description: Has none of these tags.
                                      items:
                                        type: string
                                      type: array
                                    projectID:
                                      description: The owning project.
                                      type: string
                                    tags:
                                      description: Has all of these tags.
                                      items:
                                        type: string
                                      type: array
                                    tagsAny:
                                      description: Has one of these tags.
                                      items:
                                        type: string
                                      type: array
                                  type: object
                                id:
                                  description: Its ID.
                                  type: string
                              type: object
                            portSecurityPolicy:
                              description: Whether port security is on. If unset,
                                as on the network.
                              enum:
                              - Enabled
                              - Disabled
                              - ""
                              type: string
                            vnicType:
                              description: Its vNIC type.
                              type: string
                          type: object
                        maxItems: 10
                        type: array
                      availabilityZone:
                        description: The Nova availability zone.
                        maxLength: 63
                        pattern: '^[^: ]*$'
                        type: string
                      flavor:
                        description: The Nova flavor.
                        type: string
                      imageName:
                        description: The Glance image. If unset, the release's own.
                        type: string
                    required:
                    - flavor
                    type: object
                  powervs:
                    description: Settings for PowerVS.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  type:
                    description: 'The platform: the cluster''s, None or Local. Immutable.'
                    enum:
                    - AWS
                    - Azure
                    - IBMCloud
                    - KubeVirt
                    - Agent
                    - PowerVS
                    - None
                    - OpenStack
                    - GCP
                    - Local
                    - ClusterAPI
                    type: string
                    x-kubernetes-validations:
                    - message: type is immutable
                      rule: self == oldSelf
                required:
                - type
                type: object
              release:
                description: The release that the workers run.
                properties:
                  image:
                    description: A registry image, oci:DIR[:TAG], or builtin:VERSION.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: must name a release, such as builtin:1.34.3 or registry.example.com/release:1.0.0,
                        with no spaces
                      rule: self.matches('^\\w\\S+$')
                required:
                - image
                type: object
              replicas:
                description: The number of machines. On the platform None, the number
                  that are expected to join.
                format: int32
                minimum: 0
                type: integer
              taints:
                description: Taints of each node.
                items:
                  description: Taint keeps pods off a node.
                  properties:
                    effect:
                      description: What it does to pods that do not tolerate it.
                      enum:
                      - NoSchedule
                      - PreferNoSchedule
                      - NoExecute
                      type: string
                    key:
                      description: Its key.
                      maxLength: 317
                      pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      type: string
                    value:
                      description: Its value.
                      maxLength: 253
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                  required:
                  - effect
                  - key
                  type: object
                maxItems: 50
                type: array
              tuningConfig:
                description: ConfigMaps with tuning profiles.
                items:
                  description: |-
                    LocalObjectReference contains enough information to let you locate the
                    referenced object inside the same namespace.
                  properties:
                    name:
                      default: ""
                      description: |-
                        Name of the referent.
                        This field is effectively required, but due to backwards compatibility is
                        allowed to be empty. Instances of this type with an empty value here are
                        almost certainly wrong.
                        More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                      type: string
                  type: object
                  x-kubernetes-map-type: atomic
                maxItems: 10
                type: array
            required:
            - clusterName
            - management
            - platform
            - release
            type: object
            x-kubernetes-validations:
            - fieldPath: .replicas
              message: set replicas or autoScaling, not both
              rule: '!has(self.replicas) || !has(self.autoScaling)'
            - fieldPath: .autoScaling.min
              message: min must be at least 1 on this platform
              rule: '!has(self.autoScaling) || self.autoScaling.min > 0 || self.platform.type
                != ''None'''
            - fieldPath: .arch
              message: this platform has no arm64 machines
              rule: self.arch != 'arm64' || self.platform.type in ['AWS', 'Azure',
                'Agent', 'GCP', 'None', 'Local', 'ClusterAPI']
            - fieldPath: .arch
              message: only KubeVirt has s390x machines
              rule: self.arch != 's390x' || self.platform.type == 'KubeVirt'
            - fieldPath: .osImageStream
              message: osImageStream cannot be removed or lowered
              rule: '!has(oldSelf.osImageStream) || has(self.osImageStream) && (oldSelf.osImageStream.name
                != ''rhel-10'' || self.osImageStream.name == ''rhel-10'')'
          status:
            description: The observed state of the pool.
            properties:
              conditions:
                description: The conditions of the object.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              hangar:
                description: Status that only Hangar reports.
                properties:
                  configHash:
                    description: A hash of the configuration that the nodes should
                      have.
                    type: string
                  kubernetesVersion:
                    description: The version of Kubernetes in the release that the
                      pool's machines are given.
                    type: string
                  machines:
                    description: Those machines, oldest first.
                    items:
                      description: MachineStatus is a machine that Hangar has made.
                      properties:
                        addresses:
                          description: Its fixed addresses.
                          items:
                            type: string
                          type: array
                        created:
                          description: When it was made.
                          format: date-time
                          type: string
                        floatingIP:
                          description: The floating IP that Hangar gave it.
                          type: string
                        message:
                          description: What is wrong with it, or what it waits for.
                          type: string
                        name:
                          description: Its name, which is its node's too.
                          type: string
                        outdated:
                          description: True if a new machine would differ from it.
                          type: boolean
                        phase:
                          description: Provisioning, Joining, Running, Failed or Deleting.
                          type: string
                        providerID:
                          description: What the platform calls it.
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                  nodeGroup:
                    description: True once the autoscaler can find the pool in its
                      cluster.
                    type: boolean
                  nodes:
                    description: How many nodes have joined.
                    format: int32
                    type: integer
                  release:
                    description: The release that the spec names, pinned.
                    properties:
                      amis:
                        additionalProperties:
                          type: string
                        description: Its AMI in each region of AWS.
                        type: object
                      bootImage:
                        description: The release's own disk image for the pool's platform,
                          if it has one.
                        properties:
                          sha256:
                            description: The SHA-256 of that file, or of what it unpacks
                              to.
                            pattern: ^[0-9a-f]{64}$
                            type: string
                          url:
                            description: Where it is, as an http or https URL.
                            maxLength: 2048
                            pattern: ^https?://\S+$
                            type: string
                        required:
                        - sha256
                        - url
                        type: object
                      containerDisk:
                        description: Its disk for KubeVirt.
                        type: string
                      image:
                        description: The same by digest, or builtin:VERSION.
                        type: string
                      kubeletImage:
                        description: The digest or tag of the image that holds the
                          kubelet. Empty means upstream's own build.
                        type: string
                      kubernetesVersion:
                        description: The version of its kubelet, if the release says.
                        type: string
                      openShift:
                        description: True if the release is OpenShift, whose own binaries
                          render its machines' configuration.
                        type: boolean
                      releaseImage:
                        description: The release, as the spec named it.
                        type: string
                      version:
                        description: The release's version.
                        type: string
                    type: object
                  repairs:
                    description: What autoRepair has done lately.
                    properties:
                      count:
                        description: How many.
                        format: int32
                        type: integer
                      generation:
                        description: The generation of the pool's spec at that time.
                        format: int64
                        type: integer
                      last:
                        description: When the last was.
                        format: date-time
                        type: string
                    type: object
                  size:
                    description: How many machines Hangar keeps, where it makes them.
                    format: int32
                    type: integer
                  updatedNodes:
                    description: How many of them have the configuration.
                    format: int32
                    type: integer
                  userData:
                    description: The Secret beside the pool whose key value holds
                      a machine's user data.
                    properties:
                      name:
                        default: ""
                        description: |-
                          Name of the referent.
                          This field is effectively required, but due to backwards compatibility is
                          allowed to be empty. Instances of this type with an empty value here are
                          almost certainly wrong.
                          More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                        type: string
                    type: object
                    x-kubernetes-map-type: atomic
                type: object
              nodesInfo:
                description: The nodes, by version.
                properties:
                  nodeVersions:
                    description: One entry for each version of the kubelet.
                    items:
                      description: NodeVersion counts the nodes that have one version.
                      properties:
                        kubeletVersion:
                          description: The kubelet's version.
                          type: string
                        ocpVersion:
                          description: The release's version, for nodes whose kubelet
                            is that of the pool's release.
                          type: string
                        readyNodeCount:
                          description: How many are Ready.
                          format: int32
                          type: integer
                        unreadyNodeCount:
                          description: How many are not.
                          format: int32
                          type: integer
                      type: object
                    type: array
                type: object
              replicas:
                description: The number of nodes that are Ready.
                format: int32
                type: integer
              version:
                description: The version of the last release that all the nodes ran.
                type: string
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      scale:
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
