// Package faults_test runs every feature at once while the operator is killed, the API server
// restarts, replies are lost and Machines fail.
//
// DAYTWO_SEED chooses the faults, and DAYTWO_SOAK the number of commits after the first. A seed
// fixes the faults' order and how many writes come between them, not the timing of those writes.
package faults_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/test/harness"
)

func setting(t *testing.T, name string, fallback uint64) uint64 {
	t.Helper()
	if os.Getenv(name) == "" {
		return fallback
	}
	value, err := strconv.ParseUint(os.Getenv(name), 10, 64)
	if err != nil {
		t.Fatalf("%s must be a whole number: %v", name, err)
	}
	return value
}

func TestFaultsChangeNoOutcome(t *testing.T) {
	rounds, seed := 1+int(setting(t, "DAYTWO_SOAK", 1)), setting(t, "DAYTWO_SEED", 1)
	var want []state
	undisturbed := t.Run("undisturbed", func(t *testing.T) {
		w := newWorld(t)
		for round := range rounds {
			w.push(round)
			harness.Eventually(t, fmt.Sprint("round ", round), w.settled)
			w.audit()
			want = append(want, w.state())
		}
	})
	if !undisturbed {
		return
	}
	t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
		w, random := newWorld(t), rand.New(rand.NewPCG(seed, 0))
		for round := range rounds {
			stopLosing := w.sb.LoseReplies(t, 0.15, random.Uint64())
			w.disturb(round, random)
			harness.Eventually(t, fmt.Sprintf("round %d to end as the undisturbed one did", round), func() error {
				if err := w.settled(); err != nil {
					return err
				}
				if diff := cmp.Diff(want[round], w.state()); diff != "" {
					return fmt.Errorf("(-undisturbed +disturbed):\n%s", diff)
				}
				return nil
			})
			stopLosing()
			w.audit()
		}
	})
}

// disturb pushes a round's commit, and puts faults among the writes that follow from it. At first
// the cloud refuses the new Machines, so some faults come while daytwo waits and some after.
func (w *world) disturb(round int, random *rand.Rand) {
	doomed := poolSets
	if round == 0 {
		doomed = tokenSet
	}
	mendCloud := w.sb.FailNewMachines(w.t, doomed)
	w.push(round)

	kill := func() { w.sb.Operator.Kill(w.t) }
	faults := []func(){kill, kill, kill, kill}
	// A restart takes seconds, so the short run has only the one of its second round.
	if round > 0 {
		faults[random.IntN(len(faults))] = func() { w.sb.RestartAPIServer(w.t) }
	}
	early := 1 + random.IntN(2)
	for i, fault := range faults {
		if i == early {
			w.replaceFailedMachines(mendCloud)
		}
		w.awaitWrites(1 + random.IntN(8))
		fault()
	}
}

// awaitWrites lets daytwo make some more writes. It may have none to make, so this gives up soon.
func (w *world) awaitWrites(n int) {
	mark := harness.Now()
	w.sb.Operator.WaitReady(w.t)
	deadline := time.Now().Add(2 * time.Second)
	harness.Eventually(w.t, "writes", func() error {
		made := w.sb.Requests(w.t, mark).Writes().Where(func(r harness.Request) bool {
			return r.User != "system:sandbox" && r.Resource != "events"
		})
		if len(made) < n && time.Now().Before(deadline) {
			return errors.New("too few")
		}
		return nil
	})
}

// replaceFailedMachines waits for a Machine to fail, then does what an administrator would: has the
// cloud fixed, and deletes what failed so that the sets try again.
func (w *world) replaceFailedMachines(mendCloud func()) {
	inPhase := func(phases ...string) (machines []machinev1.Machine) {
		for _, machine := range w.machines() {
			if machine.DeletionTimestamp == nil && slices.Contains(phases, ptr.Deref(machine.Status.Phase, "")) {
				machines = append(machines, machine)
			}
		}
		return machines
	}
	harness.Eventually(w.t, "a Machine to fail", func() error {
		if len(inPhase(machinev1.PhaseFailed)) == 0 {
			return errors.New("none has")
		}
		return nil
	})
	mendCloud()
	harness.Eventually(w.t, "the cloud to have answered every Machine", func() error {
		if waiting := inPhase("", machinev1.PhaseProvisioning); len(waiting) > 0 {
			return fmt.Errorf("%s waits", waiting[0].Name)
		}
		return nil
	})
	for _, machine := range inPhase(machinev1.PhaseFailed) {
		harness.Must(w.t, client.IgnoreNotFound(w.sb.Client.Delete(w.t.Context(), &machine)))
	}
}
