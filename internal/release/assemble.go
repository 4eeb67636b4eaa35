package release

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/lib/userfile"
)

// templatedComponent's manifests go into /manifests, the one directory whose files are Go templates.
const templatedComponent = "cluster-version-operator"

// takeManifests gathers manifests as `oc adm release new` does: from each image that is labelled as
// an operator's, and from the directories given.
func (b *builder) takeManifests(ctx context.Context) error {
	sources := map[string]map[string][]byte{}
	for _, name := range slices.Sorted(maps.Keys(b.parts)) {
		p := b.parts[name]
		if _, given := b.Images[name]; given {
			image, err := p.artifact.Image(ctx, b.release.Architectures[0])
			if err != nil {
				return fmt.Errorf("component %s: %w", name, err)
			}
			p.Versions = parsePairs(image.Config.Config.Labels[versionsAnnotation])
			if image.Config.Config.Labels[operatorLabel] == "true" {
				if sources[name], err = readDirs(ctx, image, Everything, ManifestsDir); err != nil {
					return fmt.Errorf("component %s: %w", name, err)
				}
			}
		}
		b.release.Components = append(b.release.Components, p.Component)
	}
	var problems problem.List
	for _, name := range slices.Sorted(maps.Keys(b.Manifests)) {
		if !componentName.MatchString(name) {
			return fmt.Errorf("%q cannot name the manifests in %s\n  give them a name, as in addons=%s",
				name, b.Manifests[name], b.Manifests[name])
		}
		files, wrong := readManifestDir(b.Manifests[name])
		sources[name] = files
		problems = append(problems, wrong...)
	}
	taken := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		problems = append(problems, b.place(name, sources[name], taken)...)
	}
	return problems.Err()
}

func readManifestDir(dir string) (map[string][]byte, problem.List) {
	var problems problem.List
	files := map[string][]byte{}
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		name := filepath.Join(dir, e.Name())
		if hidden := strings.HasPrefix(e.Name(), "."); e.IsDir() && !hidden {
			problems = append(problems, problem.Problem{
				File:  name,
				Cause: "a release has no subdirectories",
				Fix:   "move its files up, or give it as an additional --manifests",
			})
		} else if !hidden && (userfile.IsManifest(name) || e.Name() == path.Base(ReferencesFile)) {
			if files[name], err = userfile.Read(name); err != nil {
				problems = append(problems, problem.Problem{File: name, Cause: err.Error()})
				err = nil
			}
		}
	}
	if err != nil {
		problems = append(problems, problem.Problem{File: dir, Cause: err.Error()})
	} else if len(files) == 0 {
		problems = append(problems, problem.Problem{File: dir, Cause: "it has no .yaml, .yml or .json file"})
	}
	return files, problems
}

// place names one component's manifests, fills in their images and versions, and checks that they parse.
func (b *builder) place(component string, files map[string][]byte, taken map[string]string) (problems problem.List) {
	fill, problems := b.filler(files)
	for _, source := range slices.Sorted(maps.Keys(files)) {
		name := path.Base(source)
		dir := ReleaseManifestsDir
		data := fill(files[source])
		if !userfile.IsManifest(name) {
			continue
		}
		if !strings.HasPrefix(name, "0000_") {
			name = "0000_50_" + component + "_" + name
		}
		if component == templatedComponent {
			dir = ManifestsDir
		} else {
			_, fromDir := b.Manifests[component]
			problems = append(problems, b.checkManifests(source, data, fromDir)...)
		}
		name = dir + "/" + strings.TrimSuffix(name, path.Ext(name)) + strings.ToLower(path.Ext(name))
		if other := taken[name]; other != "" {
			problems = append(problems, problem.Problem{
				File: source, Cause: fmt.Sprintf("it would be /%s, and so would %s", name, other), Fix: "rename one",
			})
		}
		b.release.Files[name], taken[name] = data, source
	}
	return problems
}

// checkManifests refuses a file that no cluster could load. In a directory, which the user can edit, it also refuses
// what a cluster would leave out or fail to apply. A repeated key is only a warning there too: OpenShift's own
// directories have some.
func (b *builder) checkManifests(source string, data []byte, fromDir bool) problem.List {
	documents, warnings, problems := userfile.Published(source, data)
	for _, warning := range warnings {
		b.progress("warning: " + warning.Error())
	}
	if len(documents) > 0 && !bytes.Contains(data, []byte("include.release.openshift.io/")) {
		b.progress(fmt.Sprintf(`warning: %s is for no cluster profile, so it is never applied; annotate its objects with include.release.openshift.io/ibm-cloud-managed: "true"`, source))
	}
	for _, d := range documents {
		if fromDir {
			problems = append(problems, d.RequireIdentity()...)
			problems = append(problems, checkAnnotations(d)...)
		} else {
			problems = append(problems, d.RequireKindAndName()...)
		}
	}
	return problems
}

func checkAnnotations(d userfile.Document) problem.List {
	var object struct {
		Metadata struct {
			Annotations map[string]string `json:"annotations"`
		} `json:"metadata"`
	}
	if err := json.Unmarshal(d.JSON, &object); err != nil {
		return d.Problem("metadata.annotations", "a value is not text", `put it in quotes, as in "true"`)
	}
	if value, set := object.Metadata.Annotations[DeleteAnnotation]; set && value != "true" {
		return d.Problem("metadata.annotations["+DeleteAnnotation+"]", fmt.Sprintf("is %q", value),
			`write "true", or remove it`)
	}
	return nil
}

var snapshotVersion = regexp.MustCompile(`0\.0\.1-snapshot(-[a-z0-9][-a-z0-9]*)?`)

// filler replaces the placeholders that the component's own image-references lists, and 0.0.1-snapshot.
func (b *builder) filler(files map[string][]byte) (func([]byte) []byte, problem.List) {
	images := map[string]string{}
	versions := map[string]string{"": b.Version}
	for _, c := range b.release.Components {
		for key, version := range c.Versions {
			versions["-"+key] = version
		}
	}
	var problems problem.List
	for source, data := range files {
		if path.Base(source) != path.Base(ReferencesFile) {
			continue
		}
		placeholders, _, err := parseImageStream(data)
		if err != nil {
			problems = append(problems, problem.Problem{File: source, Cause: err.Error()})
		}
		for _, tag := range placeholders.Spec.Tags {
			if c, ok := b.release.Component(tag.Name); ok && tag.From.Name != "" {
				images[tag.From.Name] = c.Image
			} else {
				b.progress(fmt.Sprintf("warning: %s: the release has no component %s, so %s stays as it is",
					source, tag.Name, tag.From.Name))
			}
		}
	}
	// Matching whole words keeps a:v1 from being replaced inside a:v10.
	word := regexp.MustCompile(`[\w][-\w./:@]*`)
	return func(data []byte) []byte {
		data = word.ReplaceAllFunc(data, func(found []byte) []byte {
			if image, ok := images[string(found)]; ok {
				return []byte(image)
			}
			return found
		})
		return snapshotVersion.ReplaceAllFunc(data, func(found []byte) []byte {
			if version, ok := versions[strings.TrimPrefix(string(found), "0.0.1-snapshot")]; ok {
				return []byte(version)
			}
			return found
		})
	}, problems
}
