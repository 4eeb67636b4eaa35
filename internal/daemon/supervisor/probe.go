package supervisor

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// watch probes the process until it ends or has to be killed, and says why.
func (k *keeper) watch(ctx context.Context) error {
	policy, p := k.group.policy, k.process
	probes := newProber(policy.ProbeTimeout)
	defer probes.CloseIdleConnections()
	alive, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-p.exited:
			cancel()
		case <-alive.Done():
		}
	}()

	began := time.Now()
	lastLive := time.Now()
	wasReady := k.report.Phase == Ready
	for {
		unready := probes.ready(alive, k.command.ReadyURL)
		pause := policy.Probe
		switch {
		case alive.Err() != nil:
		case unready == nil:
			wasReady, lastLive = true, time.Now()
			k.becameReady()
		case !wasReady && time.Since(began) > policy.StartDeadline:
			k.failures = max(k.failures, crashLoop)
			return k.killed(fmt.Sprintf("was not ready after %s (%v)", policy.StartDeadline, unready))
		case !wasReady:
			// The longer a start takes, the less a quick answer is worth.
			pause = min(max(policy.StartProbe, time.Since(began)/200), policy.Probe)
		default:
			pause = policy.Probe / 20
			k.set(func(r *ProcessReport) { k.notReady(r, Starting, "is not ready: "+unready.Error()) })
			if probes.live(alive, k.command.LiveURL) {
				lastLive = time.Now()
			} else if alive.Err() == nil && time.Since(lastLive) > policy.LiveDeadline {
				return k.killed(fmt.Sprintf("did not answer for %s", policy.LiveDeadline))
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-p.exited:
			return k.ended("ended (" + p.outcome + ")")
		case <-time.After(pause):
		}
		if wasReady && time.Since(began) > policy.Stable {
			k.failures, k.failure = 0, ""
		}
		k.rotateLog()
	}
}

func (k *keeper) becameReady() {
	if k.report.Phase == Ready {
		return
	}
	k.markVolumeUsed()
	k.set(func(r *ProcessReport) { r.Phase, r.Message = Ready, "" })
}

func (k *keeper) probeAdopted(ctx context.Context) {
	if k.process == nil {
		return
	}
	probes := newProber(k.group.policy.ProbeTimeout)
	defer probes.CloseIdleConnections()
	phase := Starting
	if probes.ready(ctx, k.command.ReadyURL) == nil {
		phase = Ready
		k.markVolumeUsed()
	}
	k.group.state.Lock()
	defer k.group.state.Unlock()
	k.report.PID, k.report.Phase = k.process.pid, phase
}

func (k *keeper) killed(why string) error {
	k.process.kill()
	<-k.process.exited
	return k.ended(why + " and was killed")
}

func (k *keeper) ended(how string) error {
	if message := terminationMessageIn(k.logPath(), k.logStart); message != "" {
		return fmt.Errorf("%s; termination message: %s", how, message)
	}
	return errors.New(how)
}

type prober struct{ *http.Client }

func newProber(timeout time.Duration) prober {
	// Like a kubelet's, these probes send nothing secret and so need not check who answers.
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	return prober{&http.Client{Transport: transport, Timeout: timeout}}
}

func (p prober) ready(ctx context.Context, url string) error {
	status, body, err := p.get(ctx, url)
	if err != nil {
		return errors.New("it does not answer")
	}
	if status == http.StatusOK {
		return nil
	}
	// Kubernetes lists every check, and marks those that fail.
	var failed []string
	for line := range strings.Lines(body) {
		if check, ok := strings.CutPrefix(line, "[-]"); ok {
			name, _, _ := strings.Cut(check, " ")
			failed = append(failed, name)
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("these checks fail: %s", strings.Join(failed, ", "))
	}
	return fmt.Errorf("its probe answers %d", status)
}

// live takes a refusal as a sign of life: a tenant can change who may read the health endpoints.
func (p prober) live(ctx context.Context, url string) bool {
	status, _, err := p.get(ctx, url)
	return err == nil && status < http.StatusInternalServerError
}

func (p prober) get(ctx context.Context, url string) (int, string, error) {
	if url == "" {
		return http.StatusOK, "", nil
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0, "", err
	}
	response, err := p.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, 16<<10))
	return response.StatusCode, string(body), err
}
