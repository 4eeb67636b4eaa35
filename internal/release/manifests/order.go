package manifests

import (
	"path"
	"regexp"
)

// A Level is groups that may be applied side by side. A group's manifests go in series.
type Level []Manifests

var fileName = regexp.MustCompile(`^0000_(\d+)_([a-zA-Z0-9-]+)_`)

// Levels orders manifests for an update, in which one level is finished before the next. A Job, and a
// file whose name gives no run level, stands alone.
func (all Manifests) Levels() (levels []Level) {
	var lastLevel, lastComponent string
	for _, m := range all {
		var level, component string
		if parts := fileName.FindStringSubmatch(path.Base(m.File)); parts != nil && m.ID().Kind != "Job" {
			level, component = parts[1], parts[2]
		}
		if level == "" || level != lastLevel {
			levels = append(levels, Level{nil})
		} else if component != lastComponent {
			levels[len(levels)-1] = append(levels[len(levels)-1], nil)
		}
		groups := levels[len(levels)-1]
		groups[len(groups)-1] = append(groups[len(groups)-1], m)
		lastLevel, lastComponent = level, component
	}
	return levels
}

// IsFoundation reports whether other objects cannot be made before this one.
func (m Manifest) IsFoundation() bool {
	id := m.ID()
	return !m.Deletes() && (id.Kind == "CustomResourceDefinition" || id.Kind == "Namespace" && id.Group == "")
}
