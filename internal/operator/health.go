package operator

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/controller/feature"
	"github.com/daytwo-dev/daytwo/internal/object/mask"
)

// roleState is how one role of a feature is doing.
type roleState struct {
	State   v1alpha1.FeatureState
	Message string
}

type roleKey struct {
	feature string
	role    role
}

// A cause is one reason for a condition to leave its healthy value.
type cause struct {
	causeKey
	message string
	since   time.Time
}

type causeKey struct {
	roleKey
	condition, name string
}

// failedCause is the name of the cause that a failed role has until it runs again.
const failedCause = "Failed"

// health gathers the features' states and causes. It is rebuilt from the
// cluster after a restart, so only the inertia of Degraded starts over.
type health struct {
	features []string
	clock    clock.PassiveClock
	changed  signal

	mu     sync.Mutex
	roles  map[roleKey]roleState
	causes map[causeKey]cause
}

func newHealth(features []feature.Feature, clock clock.PassiveClock) *health {
	h := &health{clock: clock, roles: map[roleKey]roleState{}, causes: map[causeKey]cause{}}
	for _, f := range features {
		h.features = append(h.features, f.Name)
	}
	return h
}

// setRole records a role's state, and tells whether it changed. A failed role
// stays failed while it starts again, so that a crash loop does not flap.
func (h *health) setRole(name string, r role, state roleState) bool {
	key := roleKey{name, r}
	state.Message = mask.Text(state.Message)
	h.mu.Lock()
	old := h.roles[key]
	changed := old != state && (old.State != v1alpha1.FeatureFailed || state.State != v1alpha1.FeatureStarting)
	if changed {
		h.roles[key] = state
	}
	h.mu.Unlock()
	if !changed {
		return false
	}
	var failure string
	if state.State == v1alpha1.FeatureFailed {
		failure = state.Message
	}
	h.setCause(causeKey{key, v1alpha1.OperatorDegraded, failedCause}, failure)
	h.changed.notify()
	return true
}

func (h *health) hasFailed(name string, r role) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.roles[roleKey{name, r}].State == v1alpha1.FeatureFailed
}

func (h *health) setCause(key causeKey, message string) {
	message = mask.Text(message)
	h.mu.Lock()
	defer h.mu.Unlock()
	old, known := h.causes[key]
	switch {
	case old.message == message:
		return
	case message == "":
		delete(h.causes, key)
	case known:
		h.causes[key] = cause{key, message, old.since}
	default:
		h.causes[key] = cause{key, message, h.clock.Now()}
	}
	h.changed.notify()
}

// clear drops the causes that a role reported.
func (h *health) clear(name string, r role) {
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.causes, func(key causeKey, _ cause) bool {
		return key.roleKey == roleKey{name, r} && key.name != failedCause
	})
	h.changed.notify()
}

// snapshot returns each feature's state, and all causes in a stable order.
func (h *health) snapshot() ([]v1alpha1.FeatureStatus, []cause) {
	h.mu.Lock()
	defer h.mu.Unlock()
	var features []v1alpha1.FeatureStatus
	for _, name := range h.features {
		state := h.roles[roleKey{name, serveRole}]
		if state.State == v1alpha1.FeatureRunning {
			state = h.roles[roleKey{name, leadRole}]
		}
		features = append(features, v1alpha1.FeatureStatus{
			Name: name, State: cmp.Or(state.State, v1alpha1.FeatureStarting), Message: state.Message,
		})
	}
	return features, slices.SortedFunc(maps.Values(h.causes), func(a, b cause) int {
		return cmp.Or(cmp.Compare(a.feature, b.feature), cmp.Compare(a.name, b.name), cmp.Compare(a.role, b.role))
	})
}

// serving returns an error until every feature whose APIs exist has synced its caches and serves.
func (h *health) serving() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, name := range h.features {
		state := h.roles[roleKey{name, serveRole}].State
		if state != v1alpha1.FeatureRunning && state != v1alpha1.FeatureWaitingForAPIs {
			return fmt.Errorf("feature %s is not serving yet", name)
		}
	}
	return nil
}

func (h *health) reporter(name string, r role) feature.Health { return reporter{h, roleKey{name, r}} }

// reporter is the feature.Health of one role.
type reporter struct {
	health *health
	key    roleKey
}

func (r reporter) Degraded(cause, message string) {
	r.health.setCause(causeKey{r.key, v1alpha1.OperatorDegraded, cause}, message)
}

func (r reporter) Progressing(cause, message string) {
	r.health.setCause(causeKey{r.key, v1alpha1.OperatorProgressing, cause}, message)
}

func (r reporter) BlockUpgrade(cause, message string) {
	r.health.setCause(causeKey{r.key, v1alpha1.OperatorUpgradeable, cause}, message)
}
