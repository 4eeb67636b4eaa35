package resolve

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/release/registry"
)

// A Shelf keeps payloads where every replica of the operator finds them, whatever becomes of its pod.
type Shelf struct {
	Client    client.Client
	Namespace string
}

const (
	// shelfPart is what fits into a ConfigMap.
	shelfPart = 900 << 10
	partKey   = "part"
)

func (s *Shelf) part(sha256 string, n int) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: fmt.Sprint("payload-", sha256, "-", n)}}
}

// put ends with a part that is not full, which is how get knows the last.
func (s *Shelf) put(ctx context.Context, sha256 string, data []byte) error {
	for n := 0; n*shelfPart <= len(data); n++ {
		part := s.part(sha256, n)
		part.Immutable, part.BinaryData = new(true), map[string][]byte{partKey: data[n*shelfPart : min((n+1)*shelfPart, len(data))]}
		if err := s.Client.Create(ctx, part); client.IgnoreAlreadyExists(err) != nil {
			return fmt.Errorf("keeping the payload: %w", err)
		}
	}
	return nil
}

func (s *Shelf) get(ctx context.Context, sha256 string) (data []byte, err error) {
	for n := 0; len(data) == n*shelfPart; n++ {
		part := s.part(sha256, n)
		if err := s.Client.Get(ctx, client.ObjectKeyFromObject(part), part); err != nil {
			return nil, err
		}
		data = append(data, part.BinaryData[partKey]...)
	}
	return data, nil
}

// podPrograms pins each program's image where it was found. Nothing of it is fetched or run here: the operator has rights that no tenant's program may have.
func (r *Resolver) podPrograms(ctx context.Context, client *registry.Client, rel *release.Release, names []string) (programs []v1beta1.Program, err error) {
	for _, name := range names {
		component, err := rel.Provider(name)
		if err != nil {
			return nil, err
		}
		image, err := componentImage(ctx, client, rel, component, r.Architecture, "the management side")
		if err != nil {
			return nil, err
		}
		version := rel.Version
		if slices.Contains(release.ControlPlanePrograms(), name) {
			version = rel.KubernetesVersion()
		}
		programs = append(programs, v1beta1.Program{Name: name, Version: version, Image: image.Location.WithDigest(image.Digest.String()).String(), Source: "its image"})
	}
	return programs, nil
}

// admit holds a release to what this management side can and may run.
func (r *Resolver) admit(source release.Source) error {
	if r.Pods && source.Image.Layout != "" {
		return errors.New("pods cannot run from an OCI layout\n  put the release into a registry with `hangar release mirror`")
	} else if len(r.Allowed) > 0 && !slices.ContainsFunc(r.Allowed, func(entry string) bool { return allows(entry, source) }) {
		return fmt.Errorf("%s is not among the releases that this management side allows\n  use one of %s", source, strings.Join(r.Allowed, ", "))
	}
	return nil
}

func allows(entry string, source release.Source) bool {
	if source.Builtin != "" {
		return entry+":" == release.BuiltinPrefix || entry == source.String()
	}
	return strings.HasPrefix(source.Image.Name()+"/", entry+"/") || source.Image.Digest != "" && entry == source.Image.WithDigest(source.Image.Digest).String()
}

// CheckAllowed checks an entry of an allow-list. A tag is no use there, since it can be moved.
func CheckAllowed(entry string) error {
	source, err := release.ParseSource(entry)
	if entry+":" == release.BuiltinPrefix || err == nil && (source.Builtin != "" || source.Image.Digest != "" && source.Image.Tag == "") ||
		strings.ContainsAny(strings.Split(entry, "/")[0], ".:") && !strings.HasPrefix(entry, "*") && (registry.MirrorRule{Source: entry}).Validate() == nil {
		return nil
	}
	return fmt.Errorf("%q is not builtin, builtin:VERSION, a registry or repository, or an image by digest", entry)
}
