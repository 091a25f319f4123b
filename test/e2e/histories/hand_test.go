package histories_test

import (
	"fmt"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/test/gitsynctest"
	"github.com/daytwo-dev/daytwo/test/harness"
)

// editByHand changes the cluster behind Git's back. What the edit itself does to nodes is excused, and nothing that
// daytwo does about it is.
func (w *world) editByHand(s step) {
	w.counts.handEdits++
	switch s.action {
	case handPause:
		w.sb.Patch(w.t, &mcfgv1.MachineConfigPool{ObjectMeta: metav1.ObjectMeta{Name: worker}}, "spec: {paused: true}")
	case handScale:
		w.scaleUp(s.choice)
	case handDelete:
		w.deleteMachine(s.choice)
	case handFile:
		w.editFile(s.choice % len(fileNames))
	}
	w.run()
}

// scaleUp adds a replica, as an autoscaler would. It picks the WorkerPool's set only if that is autoscaled: otherwise
// the pool would scale it back, and delete a Machine with no commit to approve.
func (w *world) scaleUp(choice int) {
	w.settle()
	s, name := w.look(), plainSet
	if s.autoscaled[poolSet] && choice%4 > 0 {
		name = poolSet
	}
	if set, ok := s.sets[name]; ok && s.replicas(name) < maxSize {
		w.sb.Patch(w.t, &set, fmt.Sprintf("spec: {replicas: %d}", s.replicas(name)+1))
		w.note("     %s to %d", name, *set.Spec.Replicas)
	}
}

func (w *world) deleteMachine(choice int) {
	w.settle()
	s := w.look()
	if machines := append(s.machinesOf(plainSet), s.machinesOf(poolSet)...); len(machines) > 0 {
		machine := &machines[choice%len(machines)]
		w.consents = append(w.consents, consent{
			from: w.revision(), until: open, kinds: []string{deletion}, machine: machine.Name,
		})
		harness.Must(w.t, w.sb.Client.Delete(w.t.Context(), machine))
		w.note("     %s", machine.Name)
	}
}

// editFile suspends Git sync until the nodes have taken the edit, so that undoing it is a disruption of its own.
func (w *world) editFile(index int) {
	w.settle()
	name := fileNames[index]
	if w.objects()[name] == "0" {
		return
	}
	w.sync.Configure(gitsynctest.Keys{"suspend": "true"})
	w.consents = append(w.consents, consent{
		from: w.revision(), until: open, kinds: []string{drain, reboot},
		settings: map[string][]setting{worker: {{name, "9"}}},
	})
	edited := machineConfig(index, file{version: 9})
	w.sb.Patch(w.t, &mcfgv1.MachineConfig{ObjectMeta: metav1.ObjectMeta{Name: "99-" + name}}, "spec: {"+edited.spec+"}")
	w.note("     %s=v9", name)
	harness.Eventually(w.t, "the nodes to take the edit", w.atRest)
	w.judge()
	w.sync.Configure(gitsynctest.Keys{"suspend": "false"})
}
