package release

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	jsonpatch "github.com/evanphx/json-patch/v5"
	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// Info has the keys of `oc adm release info -o json`, and architectures.
type Info struct {
	Image         string          `json:"image"`
	Digest        string          `json:"digest"`
	ContentDigest string          `json:"contentDigest"`
	ListDigest    string          `json:"listDigest"`
	Config        *Config         `json:"config"`
	Metadata      *Metadata       `json:"metadata"`
	References    json.RawMessage `json:"references"`
	// Versions and Images are there because oc has them. They are always empty.
	Versions        map[string]string         `json:"versions"`
	DisplayVersions map[string]DisplayVersion `json:"displayVersions"`
	VersionsTags    map[string]string         `json:"versionsTags"`
	Images          map[string]struct{}       `json:"images"`
	Warnings        []string                  `json:"warnings"`
	Architectures   []string                  `json:"architectures"`
}

// Config is an image's config, with the three keys that oc adds.
type Config struct {
	v1.ConfigFile
	ID              string    `json:"id"`
	ContainerConfig v1.Config `json:"container_config"`
	Size            int64     `json:"size"`
}

// A DisplayVersion is the version of something in a release, and its name for people.
type DisplayVersion struct{ Version, DisplayName string }

// Info describes the release, which the user named as image.
func (r *Release) Info(image string) (Info, error) {
	info := Info{
		Image:         image,
		Metadata:      r.Metadata,
		References:    r.rawReferences,
		VersionsTags:  map[string]string{},
		Architectures: append([]string{}, r.Architectures...),
	}
	if r.Artifact == nil {
		files, err := r.descriptionFiles()
		info.References = files[ReferencesFile]
		if err != nil {
			return info, err
		}
	} else {
		info.Digest = r.Image.Digest.String()
		info.ContentDigest = r.Image.Digest.String()
		info.Config = &Config{}
		if err := json.Unmarshal(r.Image.RawConfig, info.Config); err != nil {
			return info, err
		}
		info.Config.Size = r.Image.Size()
		if r.Artifact.IsIndex() {
			info.ListDigest = r.Artifact.Digest.String()
		}
	}
	for _, c := range r.Components {
		for _, key := range slices.Sorted(maps.Keys(c.Versions)) {
			info.addVersion(c, key)
		}
	}
	// oc always prints these fields of an ImageStream.
	const blank = `{"metadata":{"creationTimestamp":null},"spec":{"lookupPolicy":{"local":false}},"status":{"dockerImageRepository":""}}`
	var err error
	info.References, err = jsonpatch.MergeMergePatches([]byte(blank), info.References)
	return info, err
}

func (info *Info) addVersion(c Component, key string) {
	found := DisplayVersion{Version: c.Versions[key], DisplayName: c.DisplayNames[key]}
	if _, err := semver.Parse(found.Version); err != nil {
		info.Warnings = append(info.Warnings,
			fmt.Sprintf("component %s gives %s the version %q, which is not a semantic version", c.Name, key, found.Version))
		return
	}
	// Many of OpenShift's images carry some kubectl; the release's is the one in its client.
	info.VersionsTags[key] = c.Name
	if key == "kubectl" && !strings.HasPrefix(c.Name, "cli") {
		return
	}
	if known, ok := info.DisplayVersions[key]; ok && known.Version != found.Version {
		info.Warnings = append(info.Warnings,
			fmt.Sprintf("components disagree on the version of %s: %s and %s", key, known.Version, found.Version))
		found = DisplayVersion{min(known.Version, found.Version), cmp.Or(known.DisplayName, found.DisplayName)}
	} else if info.DisplayVersions == nil {
		info.DisplayVersions = map[string]DisplayVersion{}
	}
	info.DisplayVersions[key] = found
}

// Changes has the keys of `oc adm release info --changes-from -o json`.
type Changes struct {
	From             Info                      `json:"from"`
	To               Info                      `json:"to"`
	ChangedImages    map[string]ImageChange    `json:"changedImages"`
	ChangedManifests map[string]ManifestChange `json:"changedManifests"`
}

// An ImageChange has no From for a component that was added, and no To for one that was removed.
type ImageChange struct {
	Name string `json:"name"`
	From *Tag   `json:"from"`
	To   *Tag   `json:"to"`
}

// A ManifestChange is the same for a file.
type ManifestChange struct {
	Filename string `json:"filename"`
	From     []byte `json:"from"`
	To       []byte `json:"to"`
}

// Compare lists the components and manifests that differ. An image that only moved has not changed.
func Compare(from, to *Release) (map[string]ImageChange, map[string]ManifestChange) {
	images := map[string]ImageChange{}
	manifests := map[string]ManifestChange{}
	for _, c := range from.Components {
		images[c.Name] = ImageChange{Name: c.Name, From: new(c.tag())}
	}
	for _, c := range to.Components {
		images[c.Name] = ImageChange{Name: c.Name, From: images[c.Name].From, To: new(c.tag())}
	}
	identity := func(t *Tag) string { return t.From.Name[strings.LastIndexByte(t.From.Name, '@')+1:] }
	maps.DeleteFunc(images, func(_ string, c ImageChange) bool {
		return c.From != nil && c.To != nil && identity(c.From) == identity(c.To)
	})
	for _, r := range []*Release{from, to} {
		for name := range r.Files {
			if name != ReferencesFile && name != MetadataFile && !bytes.Equal(from.Files[name], to.Files[name]) {
				manifests[ExtractedName(name)] = ManifestChange{
					Filename: ExtractedName(name), From: from.Files[name], To: to.Files[name],
				}
			}
		}
	}
	return images, manifests
}

// ExtractedName is a file's path once extracted: /release-manifests at the top, as oc has it, and /manifests below.
func ExtractedName(name string) string {
	if path.Dir(name) == ReleaseManifestsDir {
		return path.Base(name)
	}
	return name
}
