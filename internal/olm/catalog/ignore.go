package catalog

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hangar-project/hangar/internal/lib/userfile"
)

// ignoreRules are the lines of .indexignore files, which mean what those of a .gitignore do. The last that matches decides.
type ignoreRules []ignoreRule

type ignoreRule struct {
	pattern *regexp.Regexp
	keeps   bool
}

func (rules *ignoreRules) read(files fs.FS, dir string) {
	data, _ := fs.ReadFile(files, path.Join(dir, ".indexignore")) // most directories have none
	text, _ := userfile.Text(data)
	wildcards := strings.NewReplacer(`\*\*/`, `(.*/)?`, `\*\*`, `.*`, `\*`, `[^/]*`, `\?`, `[^/]`)
	for line := range strings.Lines(string(text)) {
		line, keeps := strings.CutPrefix(strings.TrimSpace(line), "!")
		if line == "" || line[0] == '#' {
			continue
		}
		line = strings.TrimSuffix(line, "/")
		if !strings.Contains(line, "/") {
			line = "**/" + line
		}
		pattern := "^" + strings.TrimPrefix(regexp.QuoteMeta(dir+"/"), `\./`) +
			wildcards.Replace(regexp.QuoteMeta(strings.TrimPrefix(line, "/"))) + "(/|$)"
		if compiled, err := regexp.Compile(pattern); err == nil {
			*rules = append(*rules, ignoreRule{compiled, keeps})
		}
	}
}

func (rules ignoreRules) exclude(name string) bool {
	for _, rule := range slices.Backward(rules) {
		if rule.pattern.MatchString(name) {
			return !rule.keeps
		}
	}
	return false
}
