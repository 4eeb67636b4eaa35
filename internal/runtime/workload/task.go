package workload

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

// A Task is programs that run once, one after another, and turn some files into others. It runs where a
// control plane's own programs do, since they are a release's too.
type Task struct {
	Name string
	// Files are laid out below SocketDir, by their paths.
	Files map[string][]byte
	// Config are files that the steps find where a workload finds its own, at File(name).
	Config Files
	Steps  []Process
	// Result is the directory, below SocketDir, whose files are the outcome. It is "" if there are none.
	Result string
}

// Scratch is the path at which a step finds one of its task's Files, or writes others.
func Scratch(name string) string { return SocketDir + "/" + name }

// LayOut writes a task's files below a working directory.
func LayOut(dir string, files map[string][]byte) error {
	if err := os.MkdirAll(filepath.Join(dir, SocketDir), 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(filepath.Join(dir, SocketDir))
	if err != nil {
		return err
	}
	defer root.Close()
	for name, data := range files {
		if err := errors.Join(root.MkdirAll(path.Dir(name), 0o700), root.WriteFile(name, data, 0o600)); err != nil {
			return err
		}
	}
	return nil
}

// maxResult bounds the files of a result, taken together.
const maxResult = 32 << 20

// Gather reads a task's result from a working directory, and follows no link out of that.
func Gather(dir, result string) (map[string][]byte, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	files, size := map[string][]byte{}, int64(0)
	entries, err := fs.ReadDir(root.FS(), Scratch(result))
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || !info.Mode().IsRegular() {
			continue
		} else if size += info.Size(); size > maxResult {
			return nil, errors.New("the result is larger than the limit of 32 MiB")
		} else if files[entry.Name()], err = root.ReadFile(path.Join(Scratch(result), entry.Name())); err != nil {
			return nil, err
		}
	}
	return files, err
}
