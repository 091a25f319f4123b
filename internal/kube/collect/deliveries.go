package collect

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/evidence"
)

// deliveries reads the Applications, Kustomizations and Git sync statuses behind the recorded writes, and no others.
func (r *Reader) deliveries(ctx context.Context, _ *cluster.State) error {
	for _, d := range slices.SortedFunc(maps.Keys(r.deliverers), func(a, b evidence.Deliverer) int {
		return cmp.Compare(a.String(), b.String())
	}) {
		var err error
		switch d.Tool {
		case evidence.ArgoCD:
			err = readSyncs[application](ctx, r, d, "argoproj.io/v1alpha1", "Application")
		case evidence.Flux:
			err = readSyncs[kustomization](ctx, r, d, "kustomize.toolkit.fluxcd.io/v1", "Kustomization")
		case evidence.GitSync:
			err = r.gitSync(ctx, d)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) addDelivery(d evidence.Deliverer, syncs []evidence.Sync) {
	syncs = slices.DeleteFunc(syncs, func(s evidence.Sync) bool {
		return s.Commit == "" || s.From.IsZero() || s.To.IsZero()
	})
	slices.SortStableFunc(syncs, func(a, b evidence.Sync) int { return a.To.Compare(b.To) })
	if !slices.ContainsFunc(r.evidence.Deliveries, func(known evidence.Delivery) bool { return known.Deliverer == d }) {
		r.evidence.Deliveries = append(r.evidence.Deliveries, evidence.Delivery{Deliverer: d, Syncs: syncs})
	}
}

// syncer is an object with a history of syncs. A sync that is still running is reported as ending now.
type syncer interface {
	syncs(now time.Time) []evidence.Sync
}

func readSyncs[T syncer](ctx context.Context, r *Reader, d evidence.Deliverer, apiVersion, kind string) error {
	empty, gvk := &unstructured.UnstructuredList{}, schema.FromAPIVersionAndKind(apiVersion, kind+"List")
	empty.SetGroupVersionKind(gvk)
	return list(ctx, r, strings.ToLower(kind)+"s."+gvk.Group, empty, func(obj *unstructured.Unstructured) error {
		var typed T
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &typed); err != nil {
			return fmt.Errorf("the status of %s: %w", d, err)
		}
		r.addDelivery(evidence.Deliverer{Tool: d.Tool, Namespace: obj.GetNamespace(), Name: d.Name},
			typed.syncs(r.clock.Now()))
		return nil
	}, client.InNamespace(d.Namespace), client.MatchingFields{"metadata.name": d.Name})
}

// application is the part of an Argo CD Application that records its syncs.
type application struct {
	Status struct {
		History []struct {
			Revision        string      `json:"revision"`
			Revisions       []string    `json:"revisions"`
			DeployStartedAt metav1.Time `json:"deployStartedAt"`
			DeployedAt      metav1.Time `json:"deployedAt"`
			InitiatedBy     initiator   `json:"initiatedBy"`
		} `json:"history"`
		// OperationState is the latest sync, even one that failed, was partial or is running. History omits those.
		OperationState struct {
			StartedAt  metav1.Time `json:"startedAt"`
			FinishedAt metav1.Time `json:"finishedAt"`
			Operation  struct {
				InitiatedBy initiator `json:"initiatedBy"`
			} `json:"operation"`
			SyncResult struct {
				Revision  string   `json:"revision"`
				Revisions []string `json:"revisions"`
			} `json:"syncResult"`
		} `json:"operationState"`
	} `json:"status"`
}

type initiator struct {
	Username string `json:"username"`
}

func (a application) syncs(now time.Time) []evidence.Sync {
	var syncs []evidence.Sync
	for _, h := range a.Status.History {
		syncs = append(syncs, evidence.Sync{
			Commit: cmp.Or(h.Revision, strings.Join(h.Revisions, ", ")), From: h.DeployStartedAt.UTC(),
			To: h.DeployedAt.UTC(), User: h.InitiatedBy.Username,
		})
	}
	op := a.Status.OperationState
	last := evidence.Sync{
		Commit: cmp.Or(op.SyncResult.Revision, strings.Join(op.SyncResult.Revisions, ", ")),
		From:   op.StartedAt.UTC(), To: op.FinishedAt.UTC(), User: op.Operation.InitiatedBy.Username,
	}
	if op.FinishedAt.IsZero() {
		last.To = now.UTC().Truncate(time.Second)
	}
	return append(syncs, last)
}

// kustomization is the part of a Flux Kustomization that records its syncs. A history entry spans all runs that built
// the same objects, and has the last run's commit.
type kustomization struct {
	Status struct {
		History []struct {
			FirstReconciled        metav1.Time     `json:"firstReconciled"`
			LastReconciled         metav1.Time     `json:"lastReconciled"`
			LastReconciledDuration metav1.Duration `json:"lastReconciledDuration"`
			Metadata               struct {
				Revision string `json:"revision"`
			} `json:"metadata"`
		} `json:"history"`
		LastAppliedRevision string             `json:"lastAppliedRevision"`
		Conditions          []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

func (k kustomization) syncs(time.Time) []evidence.Sync {
	var syncs []evidence.Sync
	for _, h := range k.Status.History {
		// Flux records the time at which a run ends.
		from := h.FirstReconciled.Add(-h.LastReconciledDuration.Duration).UTC().Truncate(time.Second)
		syncs = append(syncs, evidence.Sync{Commit: h.Metadata.Revision, From: from, To: h.LastReconciled.UTC()})
	}
	// Older releases of Flux keep no history.
	for _, c := range k.Status.Conditions {
		if at := c.LastTransitionTime.UTC(); len(syncs) == 0 && c.Type == "Ready" && c.Status == metav1.ConditionTrue {
			syncs = append(syncs, evidence.Sync{Commit: k.Status.LastAppliedRevision, From: at, To: at})
		}
	}
	return syncs
}

// gitSync reads a configuration's status, which records the last run whose result differed.
func (r *Reader) gitSync(ctx context.Context, d evidence.Deliverer) error {
	var status corev1.ConfigMap
	key := client.ObjectKey{Namespace: d.Namespace, Name: d.Name + "-status"}
	if d.Namespace == "" {
		return nil
	}
	if err := r.Reader.Get(ctx, key, &status); err != nil {
		return r.handleReadError(err, "get configmaps "+key.String())
	}
	// A time that does not parse is zero, which drops the sync.
	from, _ := time.Parse(time.RFC3339, status.Data["started_at"])
	to, _ := time.Parse(time.RFC3339, status.Data["finished_at"])
	if commit := status.Data["commit"]; commit == status.Data["applied_commit"] {
		r.addDelivery(d, []evidence.Sync{{Commit: commit, From: from.UTC(), To: to.UTC()}})
	}
	return nil
}
