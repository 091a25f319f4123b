package managedresource

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
)

const (
	defaultSyncTimeout = 2 * time.Minute
	// minInterval keeps a slip such as 10ns from becoming a busy loop.
	minInterval = 100 * time.Millisecond
	// maxSelectors bounds the watches of one resource.
	maxSelectors = 500
)

// Mapper finds the resource and scope of a kind.
type Mapper interface {
	RESTMapping(gk schema.GroupKind, versions ...string) (*meta.RESTMapping, error)
}

// Query is the part of a selector that the server evaluates. Equal queries by
// one account can share a watch.
type Query struct {
	Kind     schema.GroupVersionKind
	Resource string
	// Namespace is empty for all namespaces, and for a cluster-scoped kind.
	Namespace, Name, Labels string
	KeepManagedFields       bool
}

// Selection is a selector, checked and resolved.
type Selection struct {
	Query
	MatchNames, IgnoreNames []string
}

// MatchesName reports whether a name passes MatchNames and IgnoreNames.
func (s Selection) MatchesName(name string) bool {
	return !slices.Contains(s.IgnoreNames, name) && (len(s.MatchNames) == 0 || slices.Contains(s.MatchNames, name))
}

// Context is an entry of spec.context.
type Context struct {
	Name      string
	Selection Selection
}

// Trigger is an entry of spec.triggers. It has an Interval or else a Selection.
type Trigger struct {
	Name      string
	Interval  time.Duration
	Selection Selection
	// Context names the context that the Selection came from, if any.
	Context string
}

// Sources is everything that a ManagedResource reads, and the service account that it reads as.
type Sources struct {
	Account  apply.Account
	Contexts []Context
	Triggers []Trigger
}

// AccountOf returns the account that a resource acts as.
func AccountOf(mr *v1alpha1.ManagedResource) apply.Account {
	return apply.Account{Namespace: mr.Namespace, Name: mr.Spec.AccountName()}
}

// SourcesOf checks and resolves a resource's contexts and triggers.
func SourcesOf(mr *v1alpha1.ManagedResource, mapper Mapper) (Sources, error) {
	sources := Sources{Account: AccountOf(mr)}
	if count := len(mr.Spec.Context) + len(mr.Spec.Triggers); count > maxSelectors {
		return sources, misconfigured("spec",
			fmt.Errorf("%d contexts and triggers are over the limit of %d; split the resource", count, maxSelectors))
	}
	for _, entry := range mr.Spec.Context {
		selection, err := resolve(entry.Resource, mr.Namespace, mapper)
		if slices.ContainsFunc(sources.Contexts, func(c Context) bool { return c.Name == entry.Name }) {
			err = errRepeated
		}
		if err != nil {
			return sources, misconfigured(fmt.Sprintf("context %q", entry.Name), err)
		}
		sources.Contexts = append(sources.Contexts, Context{Name: entry.Name, Selection: selection})
	}
	for _, entry := range mr.Spec.Triggers {
		trigger, err := sources.trigger(entry, mr.Namespace, mapper)
		if err != nil {
			return sources, misconfigured(fmt.Sprintf("trigger %q", entry.Name), err)
		}
		sources.Triggers = append(sources.Triggers, trigger)
	}
	return sources, nil
}

// SyncTimeoutOf returns how long the first listing may take.
func SyncTimeoutOf(mr *v1alpha1.ManagedResource) (time.Duration, error) {
	timeout, err := parseDuration(mr.Spec.CacheSyncTimeout)
	if err != nil {
		return 0, misconfigured("cacheSyncTimeout", err)
	}
	return cmp.Or(timeout, defaultSyncTimeout), nil
}

var errRepeated = errors.New("the name is used twice; rename one")

func misconfigured(field string, err error) error {
	return Failf(v1alpha1.StateDependencyConfigurationError, "%s: %w", field, err)
}

func (s Sources) trigger(entry v1alpha1.Trigger, namespace string, mapper Mapper) (Trigger, error) {
	trigger := Trigger{Name: entry.Name}
	if slices.ContainsFunc(s.Triggers, func(t Trigger) bool { return t.Name == entry.Name }) {
		return trigger, errRepeated
	}
	interval, err := parseDuration(entry.Interval)
	switch watched := entry.WatchContextResource.Name; {
	case err != nil:
		err = fmt.Errorf("interval: %w", err)
	case interval > 0:
		trigger.Interval = max(interval, minInterval)
	case watched != "":
		at := slices.IndexFunc(s.Contexts, func(c Context) bool { return c.Name == watched })
		if at < 0 {
			return trigger, fmt.Errorf("there is no context %q; declare it in spec.context", watched)
		}
		trigger.Context, trigger.Selection = watched, s.Contexts[at].Selection
	case entry.WatchResource.APIVersion != "" || entry.WatchResource.Kind != "":
		trigger.Selection, err = resolve(entry.WatchResource, namespace, mapper)
	default:
		err = errors.New("it has no source; set interval, watchContextResource or watchResource")
	}
	return trigger, err
}

func parseDuration(text v1alpha1.Duration) (time.Duration, error) {
	duration, err := time.ParseDuration(cmp.Or(string(text), "0"))
	if err != nil || duration < 0 {
		return 0, fmt.Errorf("%q is not a positive duration in h, m, s or ms; a day is 24h", text)
	}
	return duration, nil
}

func resolve(selector v1alpha1.Selector, namespace string, mapper Mapper) (Selection, error) {
	if selector.APIVersion == "" || selector.Kind == "" {
		return Selection{}, errors.New("the selector needs both apiVersion and kind")
	}
	version, err := schema.ParseGroupVersion(selector.APIVersion)
	if err != nil {
		return Selection{}, fmt.Errorf("apiVersion: %w", err)
	}
	query := Query{
		Kind: version.WithKind(selector.Kind), Name: selector.Name,
		KeepManagedFields: !ptr.Deref(selector.StripManagedFields, true),
	}
	if selector.LabelSelector != nil {
		labels, err := metav1.LabelSelectorAsSelector(selector.LabelSelector)
		if err != nil {
			return Selection{}, fmt.Errorf("labelSelector: %w", err)
		}
		query.Labels = labels.String()
	}
	mapping, err := lookUp(mapper, query.Kind)
	if err != nil {
		return Selection{}, err
	}
	query.Resource = mapping.Resource.Resource
	if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		query.Namespace = ptr.Deref(selector.Namespace, namespace)
	}
	return Selection{Query: query, MatchNames: selector.MatchNames, IgnoreNames: selector.IgnoreNames}, nil
}

// ErrUnknownKind is wrapped by errors that installing a CustomResourceDefinition could fix.
var ErrUnknownKind = errors.New(
	"the cluster does not serve this kind; check the spelling, or install its CustomResourceDefinition")

func lookUp(mapper Mapper, kind schema.GroupVersionKind) (*meta.RESTMapping, error) {
	mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if meta.IsNoMatchError(err) {
		err = ErrUnknownKind
	}
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", kind.GroupVersion(), kind.Kind, err)
	}
	return mapping, nil
}
