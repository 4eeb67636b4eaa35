package userfile

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hangar-project/hangar/internal/lib/problem"
)

// IsManifest reports whether a file's name says that it holds objects.
func IsManifest(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}

// Load reads files, the YAML and JSON files anywhere below directories, and for "-" standard input.
func Load(paths []string, stdin io.Reader) (documents []Document, problems problem.List) {
	add := func(name string, text []byte, err error) {
		if err != nil {
			problems = append(problems, problem.Problem{File: name, Cause: err.Error()})
			return
		}
		found, wrong := Documents(name, text)
		documents = append(documents, found...)
		problems = append(problems, wrong...)
	}
	for _, path := range paths {
		before := len(documents) + len(problems)
		if info, err := os.Stat(path); path == "-" && stdin != nil {
			text, err := ReadFrom(stdin)
			add("stdin", text, err)
		} else if err != nil || !info.IsDir() {
			text, err := Read(path)
			add(path, text, err)
		} else {
			_ = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
				switch hidden := name != "." && strings.HasPrefix(entry.Name(), "."); {
				case err != nil:
					add(filepath.Join(path, name), nil, withoutPath(err))
				case hidden && entry.IsDir():
					return fs.SkipDir
				case !hidden && !entry.IsDir() && IsManifest(name):
					text, err := Read(filepath.Join(path, name))
					add(filepath.Join(path, name), text, err)
				}
				return nil
			})
		}
		if len(documents)+len(problems) == before {
			problems = append(problems, problem.Problem{File: path, Cause: "there is no object in it"})
		}
	}
	return documents, problems
}
