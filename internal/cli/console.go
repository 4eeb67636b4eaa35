package cli

import (
	"cmp"
	"context"
	"fmt"
	"html"
	"io"
	"os"
	"os/exec"
	goruntime "runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hangar-project/hangar/internal/console"
)

func consoleCommand() *cobra.Command {
	var t target
	var port uint16
	var noBrowser bool
	cmd := &cobra.Command{
		Use:   "console",
		Short: "Open a web page of the clusters",
		Long: `Serve a web page of the clusters in all namespaces, or with -n in one, until interrupted. It acts with your own
kubeconfig and rights. It listens on 127.0.0.1, at an address with a token for this run, which it prints.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			m, err := t.connect(ctx)
			if err != nil {
				return err
			}
			o := t.consoleOptions(m)
			if cmd.Flags().Changed("namespace") {
				o.Namespace = t.namespace
			}
			o.Measure = m.loadMeter(o.Namespace)
			return console.Serve(ctx, int(port), o, func(url string) {
				fmt.Fprintln(cmd.OutOrStdout(), url)
				if !noBrowser && terminalWidth(cmd.OutOrStdout()) > 0 {
					go openBrowser(ctx, url)
				}
			})
		},
	}
	t.addFlags(cmd)
	_ = cmd.PersistentFlags().MarkHidden("name")
	cmd.Flags().Uint16Var(&port, "port", 0, "the port to listen on (default: any that is free)")
	cmd.Flags().BoolVar(&noBrowser, "no-browser", false, "only print the address")
	return cmd
}

func (t *target) consoleOptions(m *management) console.Options {
	o := console.Options{Client: m.Client, Watcher: m.watcher, DefaultNamespace: t.namespace, Pods: m.home == "", Side: "this machine"}
	// The pages go on showing this side if kubectl's current context changes, so the commands must too.
	var side []string
	if t.kubeconfig != "" {
		side = append(side, "--kubeconfig="+t.kubeconfig)
	}
	if o.Pods || t.context != "" {
		o.Side = describeContext(t.kubeconfig, t.context, m.server)
		if name := kubectlContext(t.kubeconfig, t.context); name != "" {
			side = append(side, "--context="+name)
		}
	}
	o.Run = func(ctx context.Context, out, errOut io.Writer, args ...string) error {
		flags := slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--") })
		_, err := execute(ctx, slices.Concat(args[:flags], side, args[flags:]), strings.NewReader(""), out, errOut)
		return err
	}
	o.Check = func(ctx context.Context, out io.Writer, objects string) error {
		args := []string{"check", "-f=-", fmt.Sprint("--pods=", o.Pods), fmt.Sprint("--offline=", o.Pods)}
		_, err := execute(ctx, args, strings.NewReader(objects), out, io.Discard)
		return err
	}
	return o
}

// openBrowser passes the address in a file that only this user can read, since anyone can see a program's arguments.
// If there is no browser, the address has been printed.
func openBrowser(ctx context.Context, url string) {
	page, err := os.CreateTemp("", "hangar-console-*.html")
	if err != nil {
		return
	}
	defer os.Remove(page.Name())
	fmt.Fprintf(page, `<!doctype html><meta http-equiv="refresh" content="0;url=%s">`, html.EscapeString(url))
	_ = page.Close()
	opener := cmp.Or(map[string]string{"darwin": "open", "windows": "explorer"}[goruntime.GOOS], "xdg-open")
	_ = exec.CommandContext(context.WithoutCancel(ctx), opener, page.Name()).Start()
	select {
	case <-ctx.Done():
	case <-time.After(time.Minute):
	}
}
