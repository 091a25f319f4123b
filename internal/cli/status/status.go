// Package status gathers the state of every part of daytwo for `daytwo status`.
package status

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/object/mask"
	"github.com/daytwo-dev/daytwo/internal/plan/explain"
)

// Level says how much attention an item needs.
type Level = explain.Level

// The levels, from most to least urgent.
const (
	// Problem needs somebody to act.
	Problem = explain.Problem
	// Waiting is held up by something that may pass.
	Waiting = explain.Waiting
	// Working is under way.
	Working = explain.Working
	// OK is settled.
	OK = explain.OK
)

// ReadFailed is the State of the item that stands for a part which the API server fails to serve.
const ReadFailed = "ReadFailed"

// An Item is the state of one thing that daytwo looks after.
type Item struct {
	// Kind is what it is, such as Handover, WorkerPool or GitSync.
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	Level     Level  `json:"level"`
	// State is the component's own name for its state, such as Degraded.
	State string `json:"state"`
	// Message is one sentence: what it does, waits for or failed at.
	Message string `json:"message,omitempty"`
	// Since is when it began to wait, work or fail. Every Waiting item has it, and the views print it.
	Since time.Time `json:"since,omitzero"`
	// Remedy says what to do. Every Problem has one.
	Remedy string `json:"remedy,omitempty"`
	// Details are further lines, such as warnings or a held plan.
	Details  []string  `json:"details,omitempty"`
	Progress *Progress `json:"progress,omitempty"`
	// Explanation is the first line of daytwo explain, for a pool or a set that waits or fails.
	Explanation string `json:"explanation,omitempty"`
	// Nodes and TimeLeft are set while a MachineConfigPool has a rollout.
	Nodes    []NodeStep `json:"nodes,omitempty"`
	TimeLeft string     `json:"timeLeft,omitempty"`
}

// NodeStep says how far a node is: done, starting, draining, updating, rebooting, degraded or waiting.
type NodeStep struct {
	Name string `json:"name"`
	Step string `json:"step"`
}

const (
	stepDone     = "done"
	stepDegraded = "degraded"
	stepWaiting  = "waiting"
)

// masked masks secrets in the item, since other programs and older releases write statuses without masking them.
func (item Item) masked() Item {
	item.Message, item.Details = mask.Text(item.Message), slices.Clone(item.Details)
	item.Since = item.Since.UTC()
	for i, detail := range item.Details {
		item.Details[i] = mask.Text(detail)
	}
	return item
}

// Progress counts the steps of a handover or a rollout.
type Progress struct {
	Done  int `json:"done"`
	Total int `json:"total"`
}

// A Source is where the parts read from.
type Source struct {
	client.Reader
	// Namespace is the one that the user named, or "" for all.
	Namespace string
	// HomeNamespace is the kubeconfig's namespace, used if the user may not list across all namespaces.
	HomeNamespace string
	Explainer     *Explainer

	// skip notes something within a part that the user may not read. narrow notes a fall back to HomeNamespace.
	skip   func(what string)
	narrow func()
}

// listNamespaced lists in the namespace that the user named, else everywhere,
// else, for a user who is no administrator, in their own namespace.
func (s Source) listNamespaced(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	err := s.List(ctx, list, append(slices.Clip(options), client.InNamespace(s.Namespace))...)
	if s.Namespace == "" && apierrors.IsForbidden(err) {
		if err = s.List(ctx, list, append(slices.Clip(options), client.InNamespace(s.HomeNamespace))...); err == nil &&
			s.narrow != nil {
			s.narrow()
		}
	}
	return err
}

// A Report is the state of every part, problems first.
type Report struct {
	Items []Item `json:"items"`
	// Unread names the parts that the user may not read.
	Unread []string `json:"unread"`
	// Unexplained is the error that prevented explanations. An item that shows as in progress may then be blocked.
	Unexplained string `json:"unexplained,omitempty"`

	// namespace is the value of -n. If it has items, parts that the user may not read do not fail a check.
	namespace string
}

// Fault returns why the report fails a check, or "". A part that could not be read fails it, as its health is unknown.
func (r Report) Fault() string {
	inNamespace := func(item Item) bool { return r.namespace != "" && item.Namespace == r.namespace }
	switch {
	case slices.ContainsFunc(r.Items, func(item Item) bool { return item.Level == Problem }):
		return summary(r)
	case r.Unexplained != "":
		return "the read that tells work from a blockage failed"
	case len(r.Unread) > 0 && !slices.ContainsFunc(r.Items, inNamespace):
		return "the account may not read " + strings.Join(r.Unread, ", ")
	}
	return ""
}

type part struct {
	name string
	read func(context.Context, Source) ([]Item, error)
}

var (
	operatorPart = part{"the operator", operatorItems}
	unservedPart = part{"the features' objects", unservedItems}
)

// parts are read in this order. Items of the same level are shown in this order too.
var parts = []part{
	operatorPart,
	unservedPart,
	{"the handover", handoverItems},
	{"MachineSets", machineSetItems},
	{"WorkerPools", workerPoolItems},
	{"MachineConfigPools", machineConfigPoolItems},
	{"KubeletConfigs and ContainerRuntimeConfigs", generatorItems},
	{"RolloutPolicies", rolloutItems},
	{"the node disruption policy", disruptionPolicyItems},
	{"Git sync", gitSyncItems},
	{"managed resources", managedResourceItems},
	{"admissions", admissionItems},
}

// namespacedParts names the parts whose objects can be in any namespace.
var namespacedParts = []string{"Git sync", "managed resources"}

// Gather reads every part. A part whose API is not installed is left out, and any other API error becomes a problem.
func Gather(ctx context.Context, source Source) (Report, error) {
	report, err := gatherParts(ctx, source, parts)
	if err != nil {
		return Report{}, err
	}
	if err := cmp.Or(source.Explainer, &Explainer{}).explain(ctx, source, report.Items); err != nil {
		report.Unexplained = mask.Text(err.Error())
	}
	slices.SortStableFunc(report.Items, func(a, b Item) int {
		return a.Level.Compare(b.Level)
	})
	return report, ctx.Err()
}

func gatherParts(ctx context.Context, source Source, parts []part) (Report, error) {
	report := Report{Items: []Item{}, Unread: []string{}, namespace: source.Namespace}
	source.skip = func(what string) {
		if !slices.Contains(report.Unread, what) {
			report.Unread = append(report.Unread, what)
		}
	}
	for _, part := range parts {
		source.narrow = func() {
			if slices.Contains(namespacedParts, part.name) {
				source.skip(part.name + " outside namespace " + source.HomeNamespace)
			}
		}
		items, err := part.read(ctx, source)
		switch refusal := apierrors.APIStatus(nil); {
		case err == nil || meta.IsNoMatchError(err) || apierrors.IsNotFound(err):
		case apierrors.IsForbidden(err):
			source.skip(part.name)
		case errors.As(err, &refusal) && !apierrors.IsUnauthorized(err):
			items = append(items, Item{
				Kind: "APIServer", Level: Problem, State: ReadFailed,
				Message: fmt.Sprintf("reading %s: %v", part.name, err),
				Remedy:  "try again; if it lasts: oc get clusteroperators kube-apiserver etcd",
			})
		default:
			return Report{}, fmt.Errorf("reading %s: %w", part.name, err)
		}
		for _, item := range items {
			report.Items = append(report.Items, item.escalateIfStale(time.Now()).masked())
		}
	}
	return report, nil
}
