package controllertest

import (
	"fmt"
	"maps"
	"path"
	"runtime"
	"strings"
	"testing"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/release/manifests"
	"github.com/hangar-project/hangar/internal/release/store"
	"github.com/hangar-project/hangar/test/framework"
)

// The versions of Kubernetes whose built-in releases an Env has, oldest first. Their binaries only tell their version.
const (
	OldestKubernetes  = framework.OldestKubernetes
	OlderKubernetes   = framework.OlderKubernetes
	Kubernetes        = framework.Kubernetes
	PatchedKubernetes = "1.34.9"
	NewerKubernetes   = "1.35.0"
)

// Builtin names the built-in release of a version.
func Builtin(version string) string { return release.BuiltinPrefix + version }

func script(name, version string) string {
	return fmt.Sprintf("#!/bin/sh\n# %s\necho Kubernetes v%s\n", name, version)
}

// storeBuiltinReleases fills a store as a download of each would.
func storeBuiltinReleases(into *store.Store) error {
	for _, version := range []string{OldestKubernetes, OlderKubernetes, Kubernetes, PatchedKubernetes, NewerKubernetes} {
		for _, name := range append(release.ControlPlanePrograms(), "kubelet") {
			binary, err := into.Add(name, strings.NewReader(script(name, version)))
			if err != nil {
				return err
			}
			binary.Version, binary.Source = version, "PATH"
			if err := into.Remember(Builtin(version)+"/"+name, binary); err != nil {
				return err
			}
		}
	}
	return nil
}

// Build stands for one build of Hangar, for Env.Build. Builds of different names have different checksums.
func Build(t testing.TB, name string) v1beta1.Program {
	t.Helper()
	binary := framework.Must(shared.store.Add(v1beta1.HangarProgram, strings.NewReader(name)))(t)
	binary.Version, binary.Revision = name, plan.Revision
	return binary
}

// Binaries is a layer with binaries that only tell a version of Kubernetes.
func Binaries(version string, names ...string) framework.Layer {
	files := framework.Layer{}
	for _, name := range names {
		files["usr/bin/"+name] = script(name, version)
	}
	return files
}

// A Release describes a release image.
type Release struct {
	Version string
	// Kubernetes defaults to the constant of that name.
	Kubernetes string
	// OLM adds that component, and its CRDs.
	OLM bool
	// Manifests are its payload, by file name.
	Manifests map[string]string
}

// PushRelease puts a release into a registry that lasts as long as the test, and returns its image by digest.
func PushRelease(t testing.TB, r Release) string {
	t.Helper()
	if r.Kubernetes == "" {
		r.Kubernetes = Kubernetes
	}
	registry := framework.StartQuickRegistry(t)
	push := func(name string, files framework.Layer) string {
		return framework.Push(t, registry+"/"+name+":1", framework.Image(t, runtime.GOARCH, files))
	}
	// Each release has binaries of its own, so that moving to another restarts them.
	hyperkube := Binaries(r.Kubernetes, append(release.ControlPlanePrograms(), "kubelet")...)
	for name := range hyperkube {
		hyperkube[name] += "# of " + r.Version
	}
	components := map[string]string{
		release.Hyperkube: push(release.Hyperkube, hyperkube),
	}
	payload := map[string]string{}
	maps.Copy(payload, r.Manifests)
	if r.OLM {
		components[v1beta1.OLM] = push(v1beta1.OLM, Binaries(r.Kubernetes, release.OLMPrograms()...))
		for _, resource := range release.OLMResources() {
			payload["0000_50_olm_"+path.Base(resource)+".yaml"] = olmDefinition(path.Base(resource))
		}
	}
	// Hyperkube is the first of the components.
	annotation := fmt.Sprintf(`"annotations":{"io.openshift.build.versions":"kubernetes=%s"},"from"`, r.Kubernetes)
	payload["image-references"] = strings.Replace(framework.References(r.Version, components), `"from"`, annotation, 1)

	files := framework.Layer{}
	for name, content := range payload {
		files[path.Join(path.Dir(release.ReferencesFile), name)] = content
	}
	return push("release", files)
}

func olmDefinition(plural string) string {
	return fmt.Sprintf(`apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: %s.operators.coreos.com
  annotations: {include.release.openshift.io/%s: "true"}
`, plural, manifests.HostedProfile)
}
