package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/model/machineconfig"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/evidence"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// How long things may take before they count as a Problem. docs/reference/explanations.md lists them for users.
const (
	// stepTimeout is for a controller to act, a pod to start or end, and a drain to finish.
	stepTimeout = 10 * time.Minute
	// bootTimeout is for a node to reboot or a Machine to join, on bare metal too.
	bootTimeout = 30 * time.Minute
	// updateTimeout is for an update that shows no progress.
	updateTimeout = time.Hour
)

// index holds an Input by name, and remembers the configs that it has parsed, rendered and compared.
type index struct {
	Input
	hasEvidence bool
	// unread holds the refused reads that can affect an explanation.
	unread []cluster.Unread

	pools    map[string]*mcfgv1.MachineConfigPool
	nodes    map[string]*corev1.Node
	configs  map[string]*mcfgv1.MachineConfig
	machines map[string]*machinev1.Machine // by node
	podsOn   map[string][]*corev1.Pod
	podsIn   map[string][]*corev1.Pod
	members  mco.Membership
	capacity *capacity.Cluster

	record    rollout.Record
	recordErr error

	rules     mco.UpdateSettings
	renderer  *mco.Renderer
	describer *machineconfig.Describer
	loaded    map[string]*mco.Config
	renders   map[string]render
	outcomes  map[[2]string]mco.Outcome
}

// render is the result of rendering a pool's present configs.
type render struct {
	config *mco.Config
	err    error
}

func newIndex(in Input) *index {
	s := in.State
	q := &index{
		Input: in, hasEvidence: in.Evidence != nil,
		pools: object.ByName(s.MachineConfigPools), nodes: object.ByName(s.Nodes),
		machines: map[string]*machinev1.Machine{},
		podsOn:   map[string][]*corev1.Pod{}, podsIn: map[string][]*corev1.Pod{},
		members: mco.Assign(s.MachineConfigPools, s.Nodes), capacity: capacity.New(s),
		rules: machineconfig.Rules(s), describer: machineconfig.NewDescriber(in.ShowSecrets),
		loaded: map[string]*mco.Config{}, renders: map[string]render{}, outcomes: map[[2]string]mco.Outcome{},
	}
	q.Evidence, q.renderer = cmp.Or(in.Evidence, evidence.New()), mco.NewRenderer(q.rules.Version)
	q.configs = object.ByName(q.Evidence.Rendered)
	maps.Copy(q.configs, object.ByName(s.MachineConfigs))
	// Ignore nodes.config.openshift.io, whose kind is also Node.
	q.unread = slices.DeleteFunc(slices.Clone(s.Unread), func(u cluster.Unread) bool {
		return !slices.Contains(consulted, u.Kind) || strings.HasSuffix(u.Permission, " nodes.config.openshift.io")
	})
	q.record, q.recordErr = rollout.Read(s.RolloutRecord)
	for i := range s.Machines {
		if ref := s.Machines[i].Status.NodeRef; ref != nil {
			q.machines[ref.Name] = &s.Machines[i]
		}
	}
	for _, pod := range s.Pods {
		q.podsOn[pod.Spec.NodeName], q.podsIn[pod.Namespace] =
			append(q.podsOn[pod.Spec.NodeName], pod), append(q.podsIn[pod.Namespace], pod)
	}
	return q
}

// consulted lists the kinds that an explanation needs in order to be complete.
var consulted = []string{
	"MachineConfigPool", "MachineConfig", "MachineConfiguration", "ClusterVersion", "Node", "Pod",
	"PodDisruptionBudget",
	"Machine", "MachineSet", "WorkerPool",
}

func (q *index) basis() Basis {
	b := Basis{Cluster: q.State.Name(), Gaps: []string{}}
	if q.Saved {
		b.TakenAt = q.Now
	}
	for _, read := range q.unread {
		b.Gaps = append(b.Gaps, read.Why())
	}
	for _, read := range q.Evidence.Unread {
		b.Gaps = append(b.Gaps, cluster.Unread{Permission: read, NotGathered: q.Gathered}.Why())
	}
	for _, read := range q.Evidence.Failed {
		b.Gaps = append(b.Gaps, cluster.Unread{Permission: read, Failed: true}.Why())
	}
	if !q.hasEvidence {
		b.Gaps = append(b.Gaps, "the snapshot is from an older daytwo, and has no events, messages, "+
			"writers or earlier configs; take a new one")
	}
	if q.recordErr != nil {
		b.Gaps = append(b.Gaps, q.recordErr.Error())
	}
	return b
}

func (q *index) wasRead(kinds ...string) bool {
	return !slices.ContainsFunc(q.unread, func(u cluster.Unread) bool { return slices.Contains(kinds, u.Kind) })
}

// hasAllEvents reports whether all events could be read, so that a missing event is evidence too.
func (q *index) hasAllEvents() bool {
	return !slices.ContainsFunc(slices.Concat(q.Evidence.Unread, q.Evidence.Failed), func(read string) bool {
		return strings.HasPrefix(read, "list events")
	})
}

// levelAfter returns Problem if more than limit has passed since began, and otherwise before, as for a zero time.
func (q *index) levelAfter(began time.Time, limit time.Duration, before Level) Level {
	if !began.IsZero() && q.Now.Sub(began) > limit {
		return Problem
	}
	return before
}

// load returns a rendered config, or nil if it is gone or does not parse.
func (q *index) load(name string) *mco.Config {
	config, known := q.loaded[name]
	if stored := q.configs[name]; !known && stored != nil {
		config, _ = q.renderer.Load(stored) // The callers say that it cannot be read.
		q.loaded[name] = config
	}
	return config
}

// isGone reports whether the cluster is known to lack a config that is in use.
func (q *index) isGone(config string) bool {
	return config != "" && q.configs[config] == nil && q.wasRead("MachineConfig")
}

func (q *index) render(pool *mcfgv1.MachineConfigPool) render {
	r, known := q.renders[pool.Name]
	if s := q.State; !known && q.wasRead("MachineConfig") {
		r.config, r.err = q.renderer.Render(pool, s.MachineConfigs,
			mco.PoolRelease(q.rules.Version, pool, s.MachineConfigPools, s.MachineConfigPools, s.MachineConfigs))
		q.renders[pool.Name] = r
	}
	return r
}

// lastEvent returns an object's newest event of that reason, or a zero one.
func (q *index) lastEvent(name, reason string) evidence.Event {
	for _, event := range slices.Backward(q.Evidence.Events) {
		if event.Name == name && event.Reason == reason {
			return event
		}
	}
	return evidence.Event{}
}

// lastWrite returns the newest write by any field manager that owns the field, or a zero Write.
func (q *index) lastWrite(kind string, obj metav1.Object, field evidence.Field) evidence.Write {
	writes := q.Evidence.Owners(object.Key(kind, obj.GetNamespace(), obj.GetName()), field)
	if len(writes) == 0 {
		return evidence.Write{}
	}
	return writes[len(writes)-1]
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

func inOrder[T any](byName map[string]*T) []*T {
	var objects []*T
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		objects = append(objects, byName[name])
	}
	return objects
}

func find[T any](q *index, kind, name string, all map[string]*T) (*T, error) {
	if obj := all[name]; obj != nil {
		return obj, nil
	}
	for _, read := range q.unread {
		if read.Kind == kind {
			return nil, fmt.Errorf("cannot look for %s %s: %s", kind, name, read.Why())
		}
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("there is no %s %s, nor any other", kind, name)
	}
	return nil, fmt.Errorf("there is no %s %s; the cluster has %s", kind, name,
		safetext.List(slices.Sorted(maps.Keys(all)), listed))
}
