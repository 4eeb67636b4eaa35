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

func (a Aggregated) service() string {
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
	groups := Groups()[string(a)]
	to := service{metav1.NamespaceDefault, a.service(), a.Dialled().Port}
	all := []metav1.Object{onlyIf(slices.ContainsFunc(groups, serves), &corev1.Service{
		TypeMeta: coreKind("Service"), ObjectMeta: metav1.ObjectMeta{Namespace: to.Namespace, Name: to.Name},
		Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: a.Dialled().Host},
	})}
	for _, short := range groups {
		group := short + ".openshift.io"
		all = append(all,
			onlyIf(serves(short),
				newObject("apiregistration.k8s.io/v1", "APIService", "v1."+group, spec{group, "v1", to, ca, 9900, 15}, none{})))
	}
	return all
}
