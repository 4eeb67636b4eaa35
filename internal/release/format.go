package release

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/internal/lib/userfile"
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
	imageStreamKind        = "ImageStream"
	imageStreamVersion     = "image.openshift.io/v1"
	displayNamesAnnotation = "io.openshift.build.version-display-names"
	versionsAnnotation     = "io.openshift.build.versions"
)

// A Component is one image of a release.
type Component struct {
	Name, Image string
	// Versions says what the image holds, such as kubernetes=1.34.3, and DisplayNames what people call that.
	Versions, DisplayNames map[string]string
	// Annotations are all of its tag's, as they were read.
	Annotations map[string]string
}

func (c Component) tag() Tag {
	t := Tag{Name: c.Name, Annotations: map[string]string{}, From: corev1.ObjectReference{Kind: "DockerImage", Name: c.Image}}
	maps.Copy(t.Annotations, c.Annotations)
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(c.Versions)) {
		pairs = append(pairs, key+"="+c.Versions[key])
	}
	if len(pairs) > 0 {
		t.Annotations[versionsAnnotation] = strings.Join(pairs, ",")
	}
	return t
}

// parseImageStream also takes YAML, which components' own lists and some fixtures are in.
func parseImageStream(data []byte) (stream ImageStream, asJSON []byte, err error) {
	if !json.Valid(data) {
		documents, _, problems := userfile.Published("", data)
		if len(problems) > 0 {
			return stream, nil, fmt.Errorf("line %d: %s", problems[0].Line, problems[0].Cause)
		}
		if len(documents) != 1 {
			return stream, nil, fmt.Errorf("it has %d documents, and not one", len(documents))
		}
		data = documents[0].JSON
	}
	if err := json.Unmarshal(data, &stream); err != nil {
		return stream, nil, fmt.Errorf("it is not an ImageStream: %w", err)
	}
	if stream.Kind != imageStreamKind || stream.APIVersion != imageStreamVersion {
		return stream, nil, fmt.Errorf("it is a %q of %q, not an %s of %s",
			stream.Kind, stream.APIVersion, imageStreamKind, imageStreamVersion)
	}
	return stream, data, nil
}

// describe fills in the release from its files.
func (r *Release) describe() error {
	data, ok := r.Files[ReferencesFile]
	if !ok {
		return errors.New("this image is not a release: it has no /" + ReferencesFile +
			"\n  name a release image, or make one with `hangar release build`")
	}
	stream, asJSON, err := parseImageStream(data)
	if err != nil {
		return fmt.Errorf("/%s: %w", ReferencesFile, err)
	}
	if data, ok := r.Files[MetadataFile]; ok {
		if err := json.Unmarshal(data, &r.Metadata); err != nil {
			return fmt.Errorf("/%s does not parse: %w", MetadataFile, err)
		}
	}
	r.Version, r.rawReferences = stream.Name, asJSON
	if r.Version == "" {
		return fmt.Errorf("/%s has no metadata.name, which is the release's version", ReferencesFile)
	}
	seen := map[string]bool{}
	for _, tag := range stream.Spec.Tags {
		if seen[tag.Name] {
			return fmt.Errorf("/%s lists the component %q twice", ReferencesFile, tag.Name)
		}
		seen[tag.Name] = true
		r.Components = append(r.Components, Component{
			Name:         tag.Name,
			Image:        tag.From.Name,
			Annotations:  tag.Annotations,
			Versions:     parsePairs(tag.Annotations[versionsAnnotation]),
			DisplayNames: parsePairs(tag.Annotations[displayNamesAnnotation]),
		})
	}
	return nil
}

// descriptionFiles is the inverse of describe.
func (r *Release) descriptionFiles() (map[string][]byte, error) {
	var stream ImageStream
	stream.Kind = imageStreamKind
	stream.APIVersion = imageStreamVersion
	stream.Name = r.Version
	for _, c := range r.Components {
		stream.Spec.Tags = append(stream.Spec.Tags, c.tag())
	}
	metadata := Metadata{Kind: "cincinnati-metadata-v0", Version: r.Version, Previous: append([]string{}, r.previous...)}
	slices.Sort(metadata.Previous)
	if len(r.Architectures) > 1 {
		metadata.Metadata = map[string]string{"release.openshift.io/architecture": "multi"}
	}
	references, referencesErr := json.MarshalIndent(stream, "", "  ")
	described, metadataErr := json.MarshalIndent(metadata, "", "  ")
	return map[string][]byte{ReferencesFile: references, MetadataFile: described}, errors.Join(referencesErr, metadataErr)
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
