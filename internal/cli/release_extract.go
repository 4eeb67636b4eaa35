package cli

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/hangar-project/hangar/internal/release"
)

type releaseExtractOptions struct {
	releaseFlags
	selection
	to, file string
}

func releaseExtractCommand() *cobra.Command {
	o := &releaseExtractOptions{}
	cmd := &cobra.Command{
		Use:   "extract RELEASE --to DIR",
		Short: "Write a release's manifests into a directory",
		Long: `Write the files of a release's /release-manifests into a directory, as oc does, and those of its /manifests
into manifests/ below that. Nothing is written unless the whole release could be read.
With --included, write only the objects that a cluster would get, with templates filled in.`,
		Args: cobra.ExactArgs(1),
		RunE: o.run,
	}
	o.addReleaseFlags(cmd)
	cmd.Flags().StringVar(&o.to, "to", "", "the `directory`, which is created if it is missing")
	cmd.Flags().StringVar(&o.file, "file", "", "print this one `file` instead")
	o.addSelectionFlags(cmd)
	cmd.MarkFlagsMutuallyExclusive("to", "file")
	return cmd
}

func (o *releaseExtractOptions) run(cmd *cobra.Command, args []string) error {
	if o.to == "" && o.file == "" && !o.explain {
		return misuse("give --to, --file or --explain")
	}
	if err := o.checkSelectionFlags(cmd); err != nil {
		return err
	}
	p := newProgress(cmd.ErrOrStderr())
	defer p.stop()
	r, err := o.read(cmd.Context(), args[0], release.Everything)
	if err != nil {
		return err
	}
	if o.included || o.explain {
		if r.Files, err = o.choose(r, cmd.OutOrStdout()); err != nil || o.to == "" && o.file == "" {
			return err
		}
	}
	files := map[string][]byte{}
	for name, data := range r.Files {
		files[release.ExtractedName(name)] = data
	}
	if o.file != "" {
		data, ok := files[o.file]
		if !ok {
			return fmt.Errorf("release %s has no file %q", r.Version, o.file)
		}
		_, err := cmd.OutOrStdout().Write(data)
		return err
	}
	if err := writeDir(o.to, files); err != nil {
		return fmt.Errorf("--to %s: %w", o.to, err)
	}
	p.done("wrote %s of release %s to %s", count(len(files), "file"), r.Version, o.to)
	return nil
}

// writeDir follows no link out of the directory, not even one that was there before.
func writeDir(dir string, files map[string][]byte) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for name, data := range files {
		if err := root.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			return err
		}
		if err := root.WriteFile(name, data, 0o644); err != nil {
			return err
		}
	}
	return nil
}
