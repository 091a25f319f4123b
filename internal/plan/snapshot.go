package plan

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/mco/generators"
	"github.com/daytwo-dev/daytwo/internal/model/mco/redact"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/evidence"
	"github.com/daytwo-dev/daytwo/internal/object/mask"
)

// Save returns a snapshot of a cluster and its evidence, without secrets. The seed is as for Redact.
func Save(state *cluster.State, found *evidence.Evidence, seed []byte, takenAt time.Time) *cluster.Snapshot {
	// Earlier configs are redacted with the present ones, so that equal values get equal digests.
	all, n := *state, len(state.MachineConfigs)
	all.MachineConfigs = slices.Concat(state.MachineConfigs, found.Rendered)
	snapshot := cluster.NewSnapshot(Redact(&all, seed), takenAt)
	configs := snapshot.State.MachineConfigs
	snapshot.Evidence = new(*found)
	snapshot.State.MachineConfigs, snapshot.Evidence.Rendered = configs[:n:n], configs[n:]
	return snapshot
}

// Redact returns the state for a snapshot: with digests in place of its
// secrets. The seed must be random, and be kept nowhere.
func Redact(state *cluster.State, seed []byte) *cluster.State {
	redacted := *state
	set := redact.Redact(redact.Set{
		Configs: state.MachineConfigs, Generators: state.Generators, Objects: state.Objects,
	}, seed, state.Key)
	redacted.MachineConfigs, redacted.Generators, redacted.Objects = set.Configs, set.Generators, set.Objects
	redacted.Nodes = maskAnnotations(state.Nodes)
	for i := range redacted.Nodes {
		if reason := mco.StateOf(&redacted.Nodes[i]).Reason; reason != mco.ShortReason(reason) {
			redacted.Nodes[i].Annotations[mco.ReasonAnnotation] = mco.ShortReason(reason)
		}
	}
	redacted.MachineConfigPools, redacted.Machines =
		maskAnnotations(state.MachineConfigPools), maskAnnotations(state.Machines)
	redacted.Claims, redacted.Budgets = maskAnnotations(state.Claims), maskAnnotations(state.Budgets)
	for i := range redacted.Machines {
		redacted.Machines[i].Status = maskedStatus(redacted.Machines[i].Status)
	}
	// Its conditions quote the proxy and the update service that could not be reached.
	if redacted.ClusterVersion = state.ClusterVersion.DeepCopy(); redacted.ClusterVersion != nil {
		redacted.ClusterVersion.Spec.Upstream = ""
		for i, condition := range redacted.ClusterVersion.Status.Conditions {
			redacted.ClusterVersion.Status.Conditions[i].Message = mask.Text(condition.Message)
		}
	}
	return &redacted
}

// maskedStatus masks the cloud's error, which a Machine repeats in its own conditions and in its provider's.
func maskedStatus(status machinev1.MachineStatus) machinev1.MachineStatus {
	status = *status.DeepCopy()
	if status.ErrorMessage != nil {
		status.ErrorMessage = new(mask.Text(*status.ErrorMessage))
	}
	for i, condition := range status.Conditions {
		status.Conditions[i].Message = mask.Text(condition.Message)
	}
	var provider map[string]json.RawMessage
	var conditions []map[string]string
	if raw := status.ProviderStatus; raw != nil && json.Unmarshal(raw.Raw, &provider) == nil &&
		provider["conditions"] != nil {
		_ = json.Unmarshal(provider["conditions"], &conditions) // What is not text is dropped, and nothing reads it.
		for _, condition := range conditions {
			if message := condition["message"]; message != "" {
				condition["message"] = mask.Text(message)
			}
		}
		// Both were JSON a moment ago.
		provider["conditions"], _ = json.Marshal(conditions)
		raw.Raw, _ = json.Marshal(provider)
	}
	return status
}

// maskAnnotations returns shallow copies of the objects, with masked annotations.
func maskAnnotations[T any, P interface {
	*T
	metav1.Object
}](objects []T) []T {
	objects = slices.Clone(objects)
	for i := range objects {
		redact.MaskAnnotations(P(&objects[i]))
	}
	return objects
}

// restoreSecrets replaces each digest with its value if the user's files have it, so that equal values compare equal.
func (c fileReader) restoreSecrets(files, base map[object.ID]object.Manifest) {
	saved := redact.Set{Configs: c.Before.MachineConfigs, Generators: c.Before.Generators, Objects: c.Before.Objects}
	if !saved.IsRedacted() {
		return
	}
	sources := map[object.ID]string{}
	known := redact.Known{Base: withSecrets(base, sources), Files: withSecrets(files, sources), Key: c.Before.Key}
	set, unproven := redact.Restore(saved, known)
	restored := *c.Before
	restored.MachineConfigs, restored.Generators, restored.Objects = set.Configs, set.Generators, set.Objects
	c.Before = &restored
	for _, secret := range unproven {
		remedy := "give a base that has it, plan against the cluster"
		if secret.Disputed {
			remedy = "it may have left the base, as by an edit by hand; plan against the cluster"
		}
		c.MarkUnknown(sources[secret.Object], "%s: a snapshot cannot tell whether the cluster has the same secret at "+
			"%s; %s, or set %s for both snapshot and plan",
			secret.Object, secret.Place, remedy, cluster.KeyVariable)
	}
}

// restoreUpstream copies the ClusterVersion's spec.upstream from the base, as snapshots leave it out.
func (c fileReader) restoreUpstream(base fileIndex) {
	file := base.present(cluster.ClusterVersions.ID("", cluster.ClusterVersions.Name))
	if file == nil || c.in.TakenAt.IsZero() || c.Before.ClusterVersion == nil {
		return
	}
	upstream := object.StringAt(file.Object, "spec", "upstream")
	restored := *c.Before
	restored.ClusterVersion = restored.ClusterVersion.DeepCopy()
	restored.ClusterVersion.Spec.Upstream = configv1.URL(upstream)
	c.Before = &restored
}

// withSecrets picks the objects whose values a snapshot has as digests, and notes their files in sources.
func withSecrets(objects map[object.ID]object.Manifest, sources map[object.ID]string) redact.Set {
	var set redact.Set
	for _, id := range slices.SortedFunc(maps.Keys(objects), object.ID.Compare) {
		var config mcfgv1.MachineConfig
		obj := objects[id]
		if generators.Handles(obj.Unstructured) {
			set.Generators = append(set.Generators, *obj.Unstructured)
		} else if kind := kindOf(id); kind != nil && kind.Place == cluster.InObjects {
			set.Objects = append(set.Objects, *obj.Unstructured)
		} else if !cluster.MachineConfigs.Includes(id) {
			continue
		} else if _, err := obj.Into(&config); err == nil {
			set.Configs = append(set.Configs, config)
		}
		sources[generators.IDOf(obj.Unstructured)] = obj.Source()
	}
	return set
}
