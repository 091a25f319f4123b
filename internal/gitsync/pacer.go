package gitsync

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"github.com/daytwo-dev/daytwo/internal/gitsync/converge"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
)

// pacer postpones the writes of one run that would continue a fight with another controller over an object.
type pacer struct {
	clock   clock.PassiveClock
	damper  *apply.Damper
	cause   apply.Cause
	manager string
	// nodesWait is set if all the changes that can affect nodes are postponed.
	nodesWait bool
	// retryAt is the earliest time at which a postponed write may be made.
	retryAt time.Time
}

// decide postpones all the changes that can affect nodes if any of them must wait. The gate judged them together, and a
// subset could be more disruptive, such as a MachineConfig without its disruption policy.
func (p *pacer) decide(changes []converge.Change) {
	for _, c := range changes {
		if c.Server == "" && CanAffectNodes(c) && p.mustWait(c) {
			p.nodesWait = true
		}
	}
}

// allow says whether a change may be written now.
func (p *pacer) allow(c converge.Change) bool {
	if judged := CanAffectNodes(c); judged && p.nodesWait || !judged && p.mustWait(c) {
		return false
	}
	p.damper.Wrote(c.ID(), p.cause, p.clock.Now())
	return true
}

func (p *pacer) mustWait(c converge.Change) bool {
	damped := p.damper.Check(c.ID(), p.cause, p.clock.Now())
	if damped == nil {
		return false
	}
	if c.Before != nil {
		damped.OtherManagers = lastOtherWriter(c.Before.GetManagedFields(), cmp.Or(p.manager, SharedManager))
	}
	if p.retryAt.IsZero() || damped.Until.Before(p.retryAt) {
		p.retryAt = damped.Until
	}
	return true
}

func lastOtherWriter(entries []metav1.ManagedFieldsEntry, own string) (manager []string) {
	var latest *metav1.Time
	for _, entry := range entries {
		if entry.Manager != own && entry.Subresource != "status" && !entry.Time.Before(latest) {
			manager, latest = []string{entry.Manager}, entry.Time
		}
	}
	return manager
}
