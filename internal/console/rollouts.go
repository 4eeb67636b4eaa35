package console

import (
	"errors"
	"net/http"
	"slices"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
)

func (c *console) listRollouts(r *http.Request, v *view) error {
	var all hangarv1.RolloutList
	err := c.Client.List(r.Context(), &all)
	slices.SortFunc(all.Items, func(a, b hangarv1.Rollout) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	v.Title, v.Data = "Rollouts", all.Items
	return err
}

type rolloutPage struct {
	hangarv1.Rollout
	Waves map[int32][]hangarv1.RolloutCluster
}

func (c *console) showRollout(r *http.Request, v *view) error {
	page := &rolloutPage{Waves: map[int32][]hangarv1.RolloutCluster{}}
	err := c.Client.Get(r.Context(), keyOf(r), &page.Rollout)
	for _, cluster := range page.Status.Clusters {
		page.Waves[cluster.Wave] = append(page.Waves[cluster.Wave], cluster)
	}
	v.Title, v.Data = page.Name, page
	return err
}

func (c *console) actOnRollout(w http.ResponseWriter, r *http.Request) error {
	action, name := r.PathValue("action"), r.PathValue("name")
	if !slices.Contains([]string{"pause", "resume", "abort"}, action) {
		return errors.New("there is no such action")
	}
	if _, err := c.output(r.Context(), []string{"rollout", action, "--name=" + name}); err != nil {
		return err
	}
	http.Redirect(w, r, c.path("rollouts", name), http.StatusSeeOther)
	return nil
}
