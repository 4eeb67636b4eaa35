package openshift

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const cloudConfigName, cloudConfigKey = "cloud-provider-config", "cloud.conf"

type platform struct {
	Type      string `json:"type"`
	OpenStack any    `json:"openstack,omitempty"`
}

// Infrastructure says that the control plane is not on the cluster's nodes.
func (c Config) Infrastructure() metav1.Object {
	var spec struct {
		Platform    platform `json:"platformSpec"`
		CloudConfig struct {
			Name string `json:"name"`
			Key  string `json:"key"`
		} `json:"cloudConfig,omitzero"`
	}
	status := struct {
		Name           string   `json:"infrastructureName"`
		Platform       string   `json:"platform"`
		PlatformStatus platform `json:"platformStatus"`
		API            string   `json:"apiServerURL"`
		InternalAPI    string   `json:"apiServerInternalURI"`
		ControlPlane   string   `json:"controlPlaneTopology"`
		Workers        string   `json:"infrastructureTopology"`
	}{
		Name:         c.InfraID,
		Platform:     "None",
		API:          c.PublicAPI,
		InternalAPI:  c.API,
		ControlPlane: "External",
		Workers:      "SingleReplica",
	}
	if c.Redundant {
		status.Workers = "HighlyAvailable"
	}
	if c.OpenStack {
		var openStack struct {
			Cloud        string   `json:"cloudName"`
			LoadBalancer platform `json:"loadBalancer"`
		}
		// Otherwise each node would run keepalived for the API and the router.
		openStack.Cloud, openStack.LoadBalancer.Type = CloudName, "UserManaged"
		status.Platform, status.PlatformStatus.OpenStack = "OpenStack", openStack
		spec.CloudConfig.Name, spec.CloudConfig.Key = cloudConfigName, cloudConfigKey
	}
	spec.Platform.Type, status.PlatformStatus.Type = status.Platform, status.Platform
	return config("Infrastructure", spec, status)
}

// CloudName is that of the one cloud in a cluster's clouds.yaml.
const CloudName = "openstack"

// CloudConfig is the ConfigMap that Infrastructure names. It has no credential.
func CloudConfig(ca []byte) *corev1.ConfigMap {
	config := configMap(configNamespace, cloudConfigName, cloudConfigKey, "[Global]\n")
	if len(ca) > 0 {
		config.Data["ca-bundle.pem"] = string(ca)
	}
	return config
}

// CloudObjects are what operators read on OpenStack. credentials are the files for the storage drivers, or nil.
func CloudObjects(ca []byte, credentials map[string][]byte) []metav1.Object {
	managed := CloudConfig(ca)
	managed.Namespace, managed.Name = managedNamespace, "kube-cloud-config"
	all := []metav1.Object{CloudConfig(ca), managed}
	if credentials == nil {
		return all
	}
	const drivers, manila = "openshift-cluster-csi-drivers", "openshift-manila-csi-driver"
	for _, at := range []metav1.ObjectMeta{
		{Namespace: drivers, Name: "openstack-cloud-credentials"},
		{Namespace: drivers, Name: "manila-cloud-credentials"},
		{Namespace: manila, Name: "manila-cloud-credentials"},
	} {
		all = append(all, &corev1.Secret{TypeMeta: coreKind("Secret"), ObjectMeta: at, Data: credentials})
	}
	return all
}
