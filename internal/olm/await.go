package olm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	operatorsv1alpha1 "github.com/operator-framework/api/pkg/operators/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// An observation is the state of something that is being waited for.
type observation struct {
	done bool
	// message says what is awaited, in OLM's own words where it has any.
	message string
	// failed says that OLM has given up. It often tries again, so that counts only once it has lasted.
	failed bool
}

const (
	pollInterval = 200 * time.Millisecond
	failureGrace = 15 * time.Second
)

func (c *Cluster) await(ctx context.Context, what string, observe func() (observation, error)) error {
	c.progressf("waiting for %s", what)
	var last observation
	for failedSince := time.Now(); ; {
		now, err := observe()
		switch {
		case err == nil && now.done:
			return nil
		case err == nil:
			last = now
		case apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsUnauthorized(err):
			return err
		case ctx.Err() == nil:
			last = observation{message: err.Error()}
		}
		if !last.failed {
			failedSince = time.Now()
		} else if time.Since(failedSince) > failureGrace {
			return fmt.Errorf("gave up waiting for %s: %s", what, last.message)
		}
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			if errors.Is(ctx.Err(), context.DeadlineExceeded) {
				return fmt.Errorf("timed out waiting for %s: %s\n  --timeout allows more time",
					what, cmp.Or(last.message, "the cluster did not answer"))
			}
			return fmt.Errorf("interrupted while waiting for %s", what)
		}
	}
}

func (c *Cluster) awaitServer(ctx context.Context, d *appsv1.Deployment) error {
	return c.await(ctx, "the catalog's pod", func() (observation, error) {
		err := c.Get(ctx, c.key(d.Name), d)
		return observation{
			done: d.Status.AvailableReplicas > 0, message: cmp.Or(c.podFailure(ctx, d.Name), "it has not started"),
		}, err
	})
}

// podFailure says what holds up a Deployment's pods, or "".
func (c *Cluster) podFailure(ctx context.Context, deployment string) string {
	var d appsv1.Deployment
	var pods corev1.PodList
	if c.Get(ctx, c.key(deployment), &d) != nil ||
		c.List(ctx, &pods, client.InNamespace(c.Namespace), client.MatchingLabels(d.Spec.Selector.MatchLabels)) != nil {
		return ""
	}
	for _, condition := range d.Status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue {
			return condition.Message
		}
	}
	for _, pod := range pods.Items {
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
				return "pod " + pod.Name + ": " + condition.Message
			}
		}
		for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			if w := container.State.Waiting; w != nil && w.Message != "" {
				return "pod " + pod.Name + ": " + w.Reason + ": " + w.Message
			}
		}
	}
	return ""
}

const connected = "READY"

func (c *Cluster) awaitConnection(ctx context.Context, source *operatorsv1alpha1.CatalogSource) error {
	return c.await(ctx, "OLM to connect to the catalog", func() (observation, error) {
		err := c.Get(ctx, c.key(source.Name), source)
		state := source.Status.GRPCConnectionState
		if state == nil || state.Address != source.Spec.Address {
			return observation{
				message: "OLM has not looked at the CatalogSource " + source.Name +
					", so its catalog operator may not be running",
			}, err
		}
		return observation{
			done: state.LastObservedState == connected,
			message: strings.TrimSpace("its connection to " + state.Address + " is " + state.LastObservedState + " " +
				source.Status.Message),
		}, err
	})
}

// awaitAddress waits until OLM is as far with a source as it once was.
func (c *Cluster) awaitAddress(
	ctx context.Context, source *operatorsv1alpha1.CatalogSource, once *operatorsv1alpha1.GRPCConnectionState,
) error {
	if once == nil {
		return nil
	}
	return c.await(ctx, "OLM to go back to the catalog", func() (observation, error) {
		err := c.Get(ctx, c.key(source.Name), source)
		now := cmp.Or(source.Status.GRPCConnectionState, &operatorsv1alpha1.GRPCConnectionState{})
		return observation{
			done:    now.Address == once.Address && (now.LastObservedState == connected || once.LastObservedState != connected),
			message: "its connection to " + now.Address + " is " + now.LastObservedState,
		}, err
	})
}

// rollOut approves the plan that installs a ClusterServiceVersion, and no other, and waits until that runs.
func (c *Cluster) rollOut(ctx context.Context, s *operatorsv1alpha1.Subscription, csv string) error {
	err := c.await(ctx, "OLM to install "+csv, func() (observation, error) {
		if err := c.Get(ctx, c.key(s.Name), s); err != nil {
			return observation{}, err
		}
		var plans operatorsv1alpha1.InstallPlanList
		if err := c.List(ctx, &plans, client.InNamespace(c.Namespace)); err != nil {
			return observation{}, err
		}
		// OLM carries out only the newest.
		slices.SortFunc(plans.Items, func(a, b operatorsv1alpha1.InstallPlan) int {
			return b.Spec.Generation - a.Spec.Generation
		})
		exists := c.Get(ctx, c.key(csv), &operatorsv1alpha1.ClusterServiceVersion{}) == nil
		plan := find(plans.Items, func(p *operatorsv1alpha1.InstallPlan) bool {
			return slices.Contains(p.Spec.ClusterServiceVersionNames, csv) &&
				(exists || p.Status.Phase != operatorsv1alpha1.InstallPlanPhaseComplete)
		})
		if plan == nil {
			// A busy OLM is late to record that in the Subscription.
			chosenIsInstalled := s.Status.CurrentCSV != "" &&
				c.Get(ctx, c.key(s.Status.CurrentCSV), &operatorsv1alpha1.ClusterServiceVersion{}) == nil
			l := observeUnplanned(s, csv, chosenIsInstalled)
			l.done = exists
			return l, nil
		}
		if !plan.Spec.Approved && !exists && plan.Status.Phase == operatorsv1alpha1.InstallPlanPhaseRequiresApproval {
			// Any sooner, and OLM's own first write to the plan conflicts, whereupon it makes another.
			if err := c.change(ctx, plan, func() { plan.Spec.Approved = true }); err != nil {
				return observation{}, err
			}
			c.progressf("approved InstallPlan %s: %s", plan.Name, strings.Join(plan.Spec.ClusterServiceVersionNames, ", "))
		}
		return observePlan(plan, s, exists), nil
	})
	if err != nil {
		return err
	}
	return c.awaitOperator(ctx, csv)
}

func observeUnplanned(s *operatorsv1alpha1.Subscription, csv string, chosenIsInstalled bool) observation {
	for _, kind := range []operatorsv1alpha1.SubscriptionConditionType{
		operatorsv1alpha1.SubscriptionResolutionFailed, operatorsv1alpha1.SubscriptionBundleUnpackFailed,
		operatorsv1alpha1.SubscriptionBundleUnpacking, operatorsv1alpha1.SubscriptionCatalogSourcesUnhealthy,
	} {
		if condition := s.Status.GetCondition(kind); condition.Status == corev1.ConditionTrue {
			return observation{
				message: strings.TrimSuffix(fmt.Sprintf("%s: %s: %s", kind, condition.Reason, condition.Message), ": "),
				failed: condition.Reason == "ConstraintsNotSatisfiable" ||
					kind == operatorsv1alpha1.SubscriptionBundleUnpackFailed,
			}
		}
	}
	if chosen := s.Status.CurrentCSV; chosen != "" && chosen != csv && !chosenIsInstalled {
		return observation{message: "OLM chose " + chosen + ", which lies nearer the head of the channel", failed: true}
	}
	l := observation{
		message: "OLM has made no InstallPlan, and the Subscription " + s.Name + " is " + cmp.Or(string(s.Status.State),
			"not looked at yet"),
	}
	if s.Status.State == operatorsv1alpha1.SubscriptionStateAtLatest {
		l.message += "\n  OLM stays at the installed version, and gives no reason, " +
			"when a dependency or constraint of the new one cannot be met, or another operator needs the old one"
	}
	return l
}

func observePlan(plan *operatorsv1alpha1.InstallPlan, s *operatorsv1alpha1.Subscription, installed bool) observation {
	phase := plan.Status.Phase
	l := observation{
		done:    phase == operatorsv1alpha1.InstallPlanPhaseComplete || installed && !plan.Spec.Approved,
		failed:  phase == operatorsv1alpha1.InstallPlanPhaseFailed,
		message: "the InstallPlan " + plan.Name + " is " + cmp.Or(string(phase), "new"),
	}
	if message := cmp.Or(plan.Status.GetCondition(operatorsv1alpha1.InstallPlanInstalled).Message, plan.Status.Message,
		s.Status.GetCondition(operatorsv1alpha1.SubscriptionResolutionFailed).Message); message != "" {
		l.message += ": " + message
	}
	return l
}

func (c *Cluster) awaitOperator(ctx context.Context, name string) error {
	return c.await(ctx, name+" to succeed", func() (observation, error) {
		var csv operatorsv1alpha1.ClusterServiceVersion
		if err := c.Get(ctx, c.key(name), &csv); err != nil {
			return observation{}, err
		}
		status := csv.Status
		message := []string{fmt.Sprintf("it is %s: %s: %s", status.Phase, status.Reason, status.Message)}
		if status.Phase == "" {
			message[0] = "OLM has not looked at it"
		}
		// OLM tries a failed install again and again, so its phase may be any.
		failures := slices.DeleteFunc(status.Conditions, func(c operatorsv1alpha1.ClusterServiceVersionCondition) bool {
			return c.Phase != operatorsv1alpha1.CSVPhaseFailed
		})
		if n := len(failures); n > 0 && status.Phase != operatorsv1alpha1.CSVPhaseFailed {
			message = append(message, fmt.Sprintf("it last failed with %s: %s", failures[n-1].Reason, failures[n-1].Message))
		}
		for _, r := range status.RequirementStatus {
			if r.Status != operatorsv1alpha1.RequirementStatusReasonPresent {
				message = append(message, fmt.Sprintf("%s %s is %s: %s", r.Kind, r.Name, r.Status, r.Message))
			}
		}
		for _, d := range csv.Spec.InstallStrategy.StrategySpec.DeploymentSpecs {
			if failure := c.podFailure(ctx, d.Name); failure != "" {
				message = append(message, failure)
			}
		}
		return observation{
			done:    status.Phase == operatorsv1alpha1.CSVPhaseSucceeded,
			failed:  status.Phase == operatorsv1alpha1.CSVPhaseFailed || len(failures) > 2,
			message: strings.Join(message, "\n  "),
		}, nil
	})
}

func (c *Cluster) removeAndAwait(ctx context.Context, kind string, object client.Object) error {
	if err := c.remove(ctx, object); err != nil {
		return err
	}
	return c.await(ctx, kind+" "+object.GetName()+" to go", func() (observation, error) {
		uid := object.GetUID()
		err := c.Get(ctx, client.ObjectKeyFromObject(object), object)
		return observation{
			done:    apierrors.IsNotFound(err) || object.GetUID() != uid,
			message: "it has the finalizers " + strings.Join(object.GetFinalizers(), ", "),
		}, client.IgnoreNotFound(err)
	})
}
