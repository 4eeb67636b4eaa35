package payload

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/release/manifests"
)

const clusterVersionName = "version"

// clusterVersion is the part of OpenShift's kind that Hangar reads or writes.
type clusterVersion struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		ClusterID    string `json:"clusterID"`
		Channel      string `json:"channel,omitempty"`
		Capabilities struct {
			Baseline string   `json:"baselineCapabilitySet"`
			Enabled  []string `json:"additionalEnabledCapabilities,omitempty"`
		} `json:"capabilities"`
		// These two are the tenant's.
		Overrides     []manifests.Override    `json:"overrides,omitempty"`
		DesiredUpdate *v1beta1.ReleaseVersion `json:"desiredUpdate,omitempty"`
	} `json:"spec"`
	Status clusterVersionStatus `json:"status,omitzero"`
}

type clusterVersionStatus struct {
	Desired            v1beta1.ReleaseVersion `json:"desired"`
	History            []historyEntry         `json:"history"`
	ObservedGeneration int64                  `json:"observedGeneration"`
	VersionHash        string                 `json:"versionHash"`
	Capabilities       struct {
		Enabled []string `json:"enabledCapabilities,omitempty"`
		Known   []string `json:"knownCapabilities,omitempty"`
	} `json:"capabilities"`
	Conditions       []metav1.Condition       `json:"conditions"`
	AvailableUpdates []v1beta1.ReleaseVersion `json:"availableUpdates"`
}

// A historyEntry always has its completionTime, null or not, as OpenShift's CRD demands.
type historyEntry struct {
	v1beta1.UpdateHistory
	CompletionTime *metav1.Time `json:"completionTime"`
}

func clusterVersions() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: manifests.ConfigGroup, Version: "v1", Resource: "clusterversions"}
}

func newClusterVersion(target Target, capabilities []string) *clusterVersion {
	version := &clusterVersion{
		TypeMeta:   metav1.TypeMeta{APIVersion: clusterVersions().GroupVersion().String(), Kind: "ClusterVersion"},
		ObjectMeta: metav1.ObjectMeta{Name: clusterVersionName},
	}
	version.Spec.ClusterID = target.ClusterID
	version.Spec.Channel = target.Channel
	version.Spec.Capabilities.Baseline = "None"
	version.Spec.Capabilities.Enabled = capabilities
	return version
}

// needsClusterVersion is false of a built-in release, unless its cluster asks for one or has been given one before.
func (s *session) needsClusterVersion(ctx context.Context) (bool, error) {
	if s.NamesCluster() {
		return true, nil
	}
	live, err := s.cluster.Metadata.Resource(clusterVersions()).Get(ctx, clusterVersionName, metav1.GetOptions{})
	if err != nil {
		return false, client.IgnoreNotFound(err)
	}
	return isAppliedByHangar(live), nil
}

// readClusterVersion returns an empty one for a cluster that has none.
func (s *session) readClusterVersion(ctx context.Context) (*clusterVersion, error) {
	if !s.hasVersion {
		return &clusterVersion{}, nil
	}
	live, err := s.cluster.Dynamic.Resource(clusterVersions()).Get(ctx, clusterVersionName, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("reading the ClusterVersion: %w", err)
	}
	version := &clusterVersion{ObjectMeta: metav1.ObjectMeta{Generation: live.GetGeneration()}}
	if !manifests.Field(live, &version.Spec, "spec") {
		return nil, errors.New("the ClusterVersion's spec is malformed")
	}
	manifests.Field(live, &version.Status, "status") // a malformed one is replaced
	return version, nil
}

// writeClusterVersion repeats a report in the ClusterVersion's status, for `oc`.
func (s *session) writeClusterVersion(ctx context.Context, version *clusterVersion, r Report) error {
	if !s.hasVersion {
		return nil
	}
	status := clusterVersionStatus{Desired: r.Version.Desired, ObservedGeneration: version.Generation, VersionHash: s.sha256}
	status.Capabilities.Enabled = s.onlyAllowed(s.selector.Capabilities)
	status.Capabilities.Known = s.onlyAllowed(s.known)
	for _, h := range r.Version.History {
		entry := historyEntry{UpdateHistory: h, CompletionTime: h.CompletionTime}
		entry.UpdateHistory.CompletionTime = nil
		status.History = append(status.History, entry)
	}
	for _, c := range r.Conditions {
		if strings.HasPrefix(c.Type, ConditionPrefix) {
			status.Conditions = append(status.Conditions, asClusterVersions(c))
		}
	}
	if equality.Semantic.DeepEqual(status, version.Status) {
		return nil
	}
	type operation struct {
		Op    string               `json:"op"`
		Path  string               `json:"path"`
		Value clusterVersionStatus `json:"value"`
	}
	patch, err := json.Marshal([]operation{{"add", "/status", status}})
	if err != nil {
		return err
	}
	api := s.cluster.Dynamic.Resource(clusterVersions())
	options := metav1.PatchOptions{FieldManager: fieldManager}
	if _, err := api.Patch(ctx, clusterVersionName, types.JSONPatchType, patch, options, "status"); err != nil {
		return fmt.Errorf("writing the ClusterVersion's status: %w", err)
	}
	return nil
}

// asClusterVersions turns a HostedCluster's condition into the ClusterVersion's.
func asClusterVersions(c metav1.Condition) metav1.Condition {
	c.ObservedGeneration = 0
	if c.Type == v1beta1.ClusterVersionSucceeding {
		c.Type = "Failing"
		c.Status = statusOf(c.Status != metav1.ConditionTrue)
	}
	c.Type = strings.TrimPrefix(c.Type, ConditionPrefix)
	return c
}

type column = apiextensionsv1.CustomResourceColumnDefinition

// clusterVersionCRD is for a release that has none. It takes all that OpenShift's does.
func clusterVersionCRD() *apiextensionsv1.CustomResourceDefinition {
	const progressing = `.status.conditions[?(@.type=="Progressing")]`
	return schemalessCRD("ClusterVersion", clusterVersions().Resource,
		column{Name: "Version", Type: "string", JSONPath: `.status.history[?(@.state=="Completed")].version`},
		column{Name: "Available", Type: "string", JSONPath: `.status.conditions[?(@.type=="Available")].status`},
		column{Name: "Progressing", Type: "string", JSONPath: progressing + ".status"},
		column{Name: "Since", Type: "date", JSONPath: progressing + ".lastTransitionTime"},
		column{Name: "Status", Type: "string", JSONPath: progressing + ".message"},
	)
}

// schemalessCRD defines a kind of OpenShift's config API.
func schemalessCRD(kind, plural string, columns ...column) *apiextensionsv1.CustomResourceDefinition {
	anything := &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}
	return &apiextensionsv1.CustomResourceDefinition{
		TypeMeta:   metav1.TypeMeta{APIVersion: apiextensionsv1.SchemeGroupVersion.String(), Kind: "CustomResourceDefinition"},
		ObjectMeta: metav1.ObjectMeta{Name: plural + "." + manifests.ConfigGroup},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: manifests.ConfigGroup,
			Scope: apiextensionsv1.ClusterScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: plural},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name:                     "v1",
				Served:                   true,
				Storage:                  true,
				AdditionalPrinterColumns: columns,
				Schema:                   &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: anything},
				Subresources: &apiextensionsv1.CustomResourceSubresources{
					Status: &apiextensionsv1.CustomResourceSubresourceStatus{},
				},
			}},
		},
	}
}
