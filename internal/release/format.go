package release

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ImageStream is the part of OpenShift's kind that image-references uses.
type ImageStream struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Tags []Tag `json:"tags"`
	} `json:"spec"`
}

// A Tag names one component's image.
type Tag struct {
	Name        string                 `json:"name"`
	Annotations map[string]string      `json:"annotations,omitempty"`
	From        corev1.ObjectReference `json:"from"`
}

// Metadata is the content of release-metadata.
type Metadata struct {
	Kind     string            `json:"kind"`
	Version  string            `json:"version"`
	Previous []string          `json:"previous"`
	Next     []string          `json:"next,omitempty"`
	Metadata map[string]string `json:"metadata,omitempty"`
}

const (
	imageStreamKind    = "ImageStream"
	imageStreamVersion = "image.openshift.io/v1"
	versionsAnnotation = "io.openshift.build.versions"
)

// A Component is one image of a release.
type Component struct {
	Name, Image string
	// Versions says what the image holds, such as kubernetes=1.34.3.
	Versions map[string]string
}

// describe fills in the release from its files.
func (r *Release) describe() error {
	data, ok := r.Files[ReferencesFile]
	if !ok {
		return errors.New("this image is not a release: it has no /" + ReferencesFile + "\n  name a release image, or make one with `hangar release build`")
	}
	if err := json.Unmarshal(data, &r.References); err != nil {
		return fmt.Errorf("/%s is not a JSON ImageStream: %w", ReferencesFile, err)
	}
	if s := r.References; s.Kind != imageStreamKind || s.APIVersion != imageStreamVersion {
		return fmt.Errorf("/%s is a %q of %q, not an %s of %s", ReferencesFile, s.Kind, s.APIVersion, imageStreamKind, imageStreamVersion)
	}
	if data, ok := r.Files[MetadataFile]; ok {
		if err := json.Unmarshal(data, &r.Metadata); err != nil {
			return fmt.Errorf("/%s does not parse: %w", MetadataFile, err)
		}
	}
	if r.Version = r.References.Name; r.Version == "" {
		return fmt.Errorf("/%s has no metadata.name, which is the release's version", ReferencesFile)
	}
	seen := map[string]bool{}
	for _, tag := range r.References.Spec.Tags {
		if seen[tag.Name] {
			return fmt.Errorf("/%s lists the component %q twice", ReferencesFile, tag.Name)
		}
		seen[tag.Name] = true
		r.Components = append(r.Components, Component{Name: tag.Name, Image: tag.From.Name, Versions: parsePairs(tag.Annotations[versionsAnnotation])})
	}
	return nil
}

// parsePairs reads key=value,key=value.
func parsePairs(text string) map[string]string {
	pairs := map[string]string{}
	for pair := range strings.SplitSeq(text, ",") {
		if key, value, ok := strings.Cut(strings.TrimSpace(pair), "="); ok {
			pairs[key] = value
		}
	}
	return pairs
}
