package openshift

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// Groups lists the APIs that each of the two aggregated servers serves, without ".openshift.io".
func Groups() map[string][]string {
	return map[string][]string{
		v1beta1.OpenShiftAPIServer: {
			"apps", "authorization", "build", "image", "project", "quota", "route", "security", "template",
		},
		v1beta1.OAuthAPIServer: {"oauth", "user"},
	}
}

// CapabilityOf names the one that an API goes with, or is "".
func CapabilityOf(group string) string {
	return map[string]string{"apps": DeploymentConfig, "build": Build}[group]
}

// An Aggregated is one of those servers, by its component's name.
type Aggregated string

// PackageServer is a process of OLM's workload.
const PackageServer Aggregated = "packageserver"

func (a Aggregated) service() string {
	if a == PackageServer {
		return string(a)
	}
	return "openshift-" + strings.TrimPrefix(string(a), "openshift-")
}

// ServerName is what the API server looks for in its certificate, whatever it dials.
func (a Aggregated) ServerName() string { return a.service() + ".default.svc" }

// Dialled is what the API server asks the tunnel for. No DNS has the name, and it is the same for every
// cluster, so that nothing in a cluster's data says where its control plane runs.
func (a Aggregated) Dialled() workload.Address {
	return workload.Address{Host: string(a) + ".control-plane.invalid", Port: 443}
}

// Objects lead the API server to it. serves is asked about each of its groups.
func (a Aggregated) Objects(ca []byte, serves func(group string) bool) []metav1.Object {
	var groups []string
	for _, short := range Groups()[string(a)] {
		groups = append(groups, short+".openshift.io")
	}
	return a.objects(ca, groups, 9900, func(group string) bool { return serves(strings.TrimSuffix(group, ".openshift.io")) })
}

// PackageServerObjects lead the API server to OLM's list of packages.
func PackageServerObjects(ca []byte) []metav1.Object {
	return PackageServer.objects(ca, []string{"packages.operators.coreos.com"}, 2000, func(string) bool { return true })
}

func (a Aggregated) objects(ca []byte, groups []string, priority int, serves func(group string) bool) []metav1.Object {
	type service struct {
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
		Port      int32  `json:"port"`
	}
	type spec struct {
		Group           string  `json:"group"`
		Version         string  `json:"version"`
		Service         service `json:"service"`
		CABundle        []byte  `json:"caBundle"`
		GroupPriority   int     `json:"groupPriorityMinimum"`
		VersionPriority int     `json:"versionPriority"`
	}
	to := service{metav1.NamespaceDefault, a.service(), a.Dialled().Port}
	all := []metav1.Object{onlyIf(slices.ContainsFunc(groups, serves), &corev1.Service{
		TypeMeta: coreKind("Service"), ObjectMeta: metav1.ObjectMeta{Namespace: to.Namespace, Name: to.Name},
		Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: a.Dialled().Host},
	})}
	for _, group := range groups {
		all = append(all,
			onlyIf(serves(group),
				newObject("apiregistration.k8s.io/v1", "APIService", "v1."+group, spec{group, "v1", to, ca, priority, 15}, none{})))
	}
	return all
}
