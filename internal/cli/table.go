package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/text/collate"
	"golang.org/x/text/language"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/fleet"
)

type getOptions struct {
	target
	allNamespaces, watch bool
	selector, sortBy     string
	output               tableFormat
}

// A tableFormat is a format, or a table with more columns.
type tableFormat struct {
	format
	wide bool
}

func (f *tableFormat) Set(value string) error {
	if f.wide = value == "wide"; !f.wide && f.format.Set(value) != nil {
		return errors.New("use json, yaml or wide")
	}
	return nil
}

// A listing is some objects, and a table whose last column is a message.
type listing struct {
	// source is the list that it was made from.
	source        client.ObjectList
	clusterWide   bool
	heading, wide []string
	objects       []client.Object
	rows          []row
}

type row struct {
	of          metav1.Object
	cells, wide []string
}

func (o *getOptions) addGetFlags(cmd *cobra.Command) {
	o.addFlags(cmd)
	flags := cmd.Flags()
	flags.VarP(&o.output, "output", "o", "json, yaml or wide")
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"json", "yaml", "wide"}, cobra.ShellCompDirectiveNoFileComp))
	flags.BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "look in every namespace")
	flags.StringVarP(&o.selector, "selector", "l", "", "only those with these labels")
	flags.BoolVarP(&o.watch, "watch", "w", false, "go on to print each that changes")
	flags.StringVar(&o.sortBy, "sort-by", "", "a column, or a JSONPath such as .metadata.creationTimestamp")
}

func (o *getOptions) show(cmd *cobra.Command, kind string, list func(context.Context) (listing, error)) (err error) {
	ctx := cmd.Context()
	if o.labels, err = labels.Parse(o.selector); err != nil {
		return misuse("--selector: %w", err)
	}
	found, err := list(ctx)
	if err == nil {
		err = o.sort(found)
	}
	if err == nil {
		err = o.print(cmd, kind, found, true)
	}
	for o.watch && err == nil {
		before := found
		if err = o.awaitChange(ctx, before); err == nil {
			found, err = list(ctx)
		}
		if changed := found.since(before); err == nil && (len(changed.rows) > 0 || o.output.format != "" && len(changed.objects) > 0) {
			err = o.print(cmd, kind, changed, len(before.rows) == 0)
		}
	}
	if o.watch && errors.Is(ctx.Err(), context.Canceled) {
		return nil // an interrupt is how a watch ends
	}
	return err
}

// awaitChange returns when a listing may be out of date, or ctx has ended.
func (o *getOptions) awaitChange(ctx context.Context, found listing) error {
	m, err := o.connect(ctx)
	if err != nil {
		return err
	}
	match := &client.ListOptions{LabelSelector: o.labels, Raw: &metav1.ListOptions{ResourceVersion: found.source.GetResourceVersion()}}
	if !o.allNamespaces && !found.clusterWide {
		match.Namespace = o.namespace
	}
	select {
	case <-ctx.Done():
		return nil
	case <-time.After(250 * time.Millisecond): // a burst of changes counts as one
	}
	changes, err := m.watcher.Watch(ctx, found.source, match)
	if err != nil {
		return m.explain(err)
	}
	defer changes.Stop()
	<-changes.ResultChan()
	return nil
}

// since keeps what has changed, and marks the rows that have gone.
func (l listing) since(before listing) listing {
	key := func(o metav1.Object) string { return o.GetNamespace() + "/" + o.GetName() }
	versions, rows := map[string]string{}, map[string]row{}
	for _, o := range before.objects {
		versions[key(o)] = o.GetResourceVersion()
	}
	for _, r := range before.rows {
		rows[key(r.of)] = r
	}
	l.objects = slices.DeleteFunc(slices.Clone(l.objects), func(o client.Object) bool { return versions[key(o)] == o.GetResourceVersion() })
	l.rows = slices.DeleteFunc(slices.Clone(l.rows), func(r row) bool {
		old := rows[key(r.of)]
		delete(rows, key(r.of))
		return slices.Equal(old.cells, r.cells) || old.of != nil && r.of.GetResourceVersion() != "" &&
			old.of.GetResourceVersion() == r.of.GetResourceVersion()
	})
	for _, r := range before.rows {
		if _, gone := rows[key(r.of)]; gone {
			r.cells = append(slices.Clone(r.cells[:len(r.cells)-1]), "gone")
			l.rows = append(l.rows, r)
		}
	}
	return l
}

func (o *getOptions) sort(l listing) error {
	if o.sortBy == "" {
		return nil
	}
	columns := slices.Concat([]string{"NAMESPACE", "NAME", "AGE"}, l.heading, l.wide)
	column := slices.Index(columns, strings.ToUpper(o.sortBy))
	path := jsonpath.New("--sort-by").AllowMissingKeys(true)
	err := path.Parse("{." + strings.TrimPrefix(strings.Trim(o.sortBy, "{}"), ".") + "}")
	if column < 0 && (err != nil || !strings.Contains(o.sortBy, ".")) {
		return misuse("--sort-by: %q is neither a JSONPath such as .metadata.name, nor one of %s", o.sortBy, strings.Join(columns, ", "))
	}
	keys := map[metav1.Object]string{}
	for _, r := range l.rows {
		var key strings.Builder
		hc, isCluster := r.of.(*v1beta1.HostedCluster)
		switch {
		case column < 0:
			if fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(r.of); err == nil {
				_ = path.Execute(&key, fields) // what has no such field comes first
			}
		case columns[column] == "AGE":
			fmt.Fprint(&key, time.Now().Unix()-r.of.GetCreationTimestamp().Unix())
		case columns[column] == "BACKUP" && isCluster:
			fmt.Fprint(&key, time.Now().Unix()-hc.Status.Hangar.LastBackup.Unix())
		default:
			key.WriteString(slices.Concat([]string{r.of.GetNamespace(), r.of.GetName(), ""}, r.cells, r.wide)[column])
		}
		keys[r.of] = key.String()
	}
	order := collate.New(language.Und, collate.Numeric)
	slices.SortStableFunc(l.rows, func(a, b row) int { return order.CompareString(keys[a.of], keys[b.of]) })
	slices.SortStableFunc(l.objects, func(a, b client.Object) int { return order.CompareString(keys[a], keys[b]) })
	return nil
}

func (o *getOptions) print(cmd *cobra.Command, kind string, found listing, withHeading bool) error {
	if o.output.format != "" {
		if err := prepareForOutput(found.objects...); err != nil {
			return err
		}
		if o.watch && o.output.format == "yaml" {
			fmt.Fprintln(cmd.OutOrStdout(), "---")
		}
		return o.output.print(cmd.OutOrStdout(), struct {
			metav1.TypeMeta `json:",inline"`
			Metadata        metav1.ListMeta `json:"metadata"`
			Items           []client.Object `json:"items"`
		}{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, Items: append([]client.Object{}, found.objects...)})
	}
	if len(found.rows) == 0 {
		if !o.allNamespaces && !found.clusterWide {
			kind += " in the namespace " + o.namespace
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "no %s\n", kind)
		return nil
	}
	var table [][]string
	add := func(namespace, name, age string, cells, wide []string, labels string) {
		line := append([]string{namespace, name, age}, cells...)
		if o.output.wide {
			line = slices.Insert(line, len(line)-1, append(slices.Clone(wide), labels)...)
		}
		if !o.allNamespaces || found.clusterWide {
			line = line[1:]
		}
		table = append(table, line)
	}
	if withHeading {
		add("NAMESPACE", "NAME", "AGE", found.heading, found.wide, "LABELS")
	}
	for _, r := range found.rows {
		add(r.of.GetNamespace(), r.of.GetName(), fleet.Age(r.of.GetCreationTimestamp()), r.cells, r.wide,
			cmp.Or(labels.Set(r.of.GetLabels()).String(), "-"))
	}
	return printTable(cmd.OutOrStdout(), table)
}
