package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/internal/lib/kubeversion"
)

// about names a cluster in a command. Every value from a page is joined to its flag, so none can be taken for another.
func about(key client.ObjectKey, command string, more ...string) []string {
	return slices.Concat(strings.Fields(command), []string{"--namespace=" + key.Namespace, "--name=" + key.Name}, more)
}

// ifGiven is a flag, or nothing for a field that was left empty.
func ifGiven(flag, value string) []string {
	if value = strings.TrimSpace(value); value == "" {
		return nil
	}
	return []string{"--" + flag + "=" + value}
}

func releaseFlag(value string) []string {
	if strings.ContainsAny(value, ":/@") {
		return ifGiven("release-image", value)
	}
	return ifGiven("kubernetes-version", value)
}

func (c *console) output(ctx context.Context, args []string) (string, error) {
	var out strings.Builder
	err := c.Run(ctx, &out, io.Discard, args...)
	return out.String(), err
}

func (c *console) actOnCluster(w http.ResponseWriter, r *http.Request) error {
	key, action := keyOf(r), r.PathValue("action")
	page, subject := c.path("clusters", key.Namespace, key.Name), key.String()
	var args []string
	switch action {
	case "sleep", "wake":
		args = about(key, action)
	case "backup":
		args = about(key, action, ifGiven("to", r.PostFormValue("to"))...)
	case "upgrade":
		args = about(key, "upgrade cluster", append(releaseFlag(r.PostFormValue("release")), "--wait")...)
	case "destroy":
		if strings.TrimSpace(r.PostFormValue("confirm")) != key.Name {
			return fmt.Errorf("nothing was destroyed: to confirm, type the name %s", key.Name)
		}
		args, page, subject = about(key, "destroy cluster"), c.path(), ""
	default:
		return errors.New("there is no such action")
	}
	c.jobs.start(subject, args)
	http.Redirect(w, r, page, http.StatusSeeOther)
	return nil
}

func (c *console) downloadKubeconfig(w http.ResponseWriter, r *http.Request) error {
	text, err := c.output(r.Context(), about(keyOf(r), "create kubeconfig"))
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/yaml")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": keyOf(r).Name + ".kubeconfig"}))
	_, _ = io.WriteString(w, text)
	return nil
}

// A form declares a new cluster.
type form struct {
	client.ObjectKey
	Release, Nodes, Labels, TTL, SleepAfter string
	// These are what is offered.
	Versions   []kubeversion.Series
	LocalNodes bool
	// These are the result of a review.
	YAML, Findings string
	Faulty         bool
}

func (c *console) formOf(r *http.Request) *form {
	value := func(name string) string { return strings.TrimSpace(r.PostFormValue(name)) }
	return &form{
		ObjectKey: client.ObjectKey{Namespace: cmp.Or(value("namespace"), c.DefaultNamespace), Name: value("name")},
		Release:   value("release"), Nodes: value("nodes"), Labels: value("labels"), TTL: value("ttl"), SleepAfter: value("sleepAfter"),
		Versions: kubeversion.Supported(), LocalNodes: !c.Pods,
	}
}

func (f *form) command(more ...string) []string {
	args := slices.Concat(about(f.ObjectKey, "create cluster", more...), releaseFlag(f.Release), ifGiven("nodes", f.Nodes),
		ifGiven("ttl", f.TTL), ifGiven("sleep-after", f.SleepAfter))
	for _, label := range strings.Fields(strings.ReplaceAll(f.Labels, ",", " ")) {
		args = append(args, "--labels="+label)
	}
	return args
}

func (c *console) showForm(r *http.Request, v *view) error {
	v.Title, v.Data = "New cluster", c.formOf(r)
	return nil
}

// create shows the objects and what `hangar check` finds, and makes them only if that is asked for too.
func (c *console) create(w http.ResponseWriter, r *http.Request) error {
	ctx, f := r.Context(), c.formOf(r)
	var findings strings.Builder
	var err error
	if f.YAML, err = c.output(ctx, f.command("--render")); err == nil && r.PostFormValue("do") == "create" {
		if _, err = c.output(ctx, f.command()); err == nil {
			http.Redirect(w, r, c.path("clusters", f.Namespace, f.Name), http.StatusSeeOther)
			return nil
		}
	} else if err == nil {
		err = c.Check(ctx, &findings, f.YAML)
	}
	if f.Faulty = err != nil; f.Faulty {
		findings.WriteString(err.Error())
	}
	f.Findings = findings.String()
	c.render(w, http.StatusOK, "new", &view{Title: "New cluster", Data: f})
	return nil
}
