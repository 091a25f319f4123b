package gitsync

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/object"
)

// RoleLabel marks the objects that the operator stores for a configuration. Its value is the suffix of their name.
const RoleLabel = "daytwo.dev/gitsync"

// The values of RoleLabel.
const (
	RoleInventory = "inventory"
	RoleApplied   = "applied"
	RoleTrigger   = "trigger"
	RoleHold      = "hold"
)

const (
	storeVersion = 1
	storeKey     = "data.json.gz"
	// maxStored leaves room for metadata within the 1 MiB of a ConfigMap or Secret.
	maxStored   = 1000 << 10
	maxInflated = 256 << 20
)

// Store keeps what a configuration must remember across restarts, in objects that the configuration owns.
type Store struct {
	client client.Client
	owner  metav1.ObjectMeta
	// savedDigest identifies the output that is known to be stored, or too large, so that a run need not read it again.
	savedDigest string
	warnings    []string
	// hold caches the stored hold. It is nil if that is not known.
	hold *storedHold
}

// NewStore returns the store of a configuration. The client is the operator's own, and uncached.
func NewStore(c client.Client, config *corev1.ConfigMap) *Store {
	return &Store{client: c, owner: metav1.ObjectMeta{Namespace: config.Namespace, Name: config.Name, UID: config.UID}}
}

// OwnedObjectMeta returns the metadata of a configuration's object for a role. It is garbage-collected with its owner.
func OwnedObjectMeta(config metav1.Object, role string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: config.GetNamespace(), Name: config.GetName() + "-" + role,
		Labels: map[string]string{RoleLabel: role},
		OwnerReferences: []metav1.OwnerReference{
			{APIVersion: "v1", Kind: "ConfigMap", Name: config.GetName(), UID: config.GetUID()},
		},
	}
}

// BelongsTo reports whether an object is owned by this configuration, and not by a deleted one of the same name.
func BelongsTo(companion, config metav1.Object) bool {
	return slices.ContainsFunc(companion.GetOwnerReferences(), func(o metav1.OwnerReference) bool {
		return o.UID == config.GetUID()
	})
}

type storedInventory struct {
	Version int           `json:"version"`
	Objects []storedEntry `json:"objects"`
}

type storedEntry struct {
	Group     string    `json:"group,omitempty"`
	Kind      string    `json:"kind"`
	Namespace string    `json:"namespace,omitempty"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid,omitempty"`
}

type storedOutput struct {
	Version int     `json:"version"`
	Output  *Output `json:"output"`
}

var errNotOurs = errors.New("exists and is not daytwo's; rename it, or the configuration")

// read gets the object for a role, and reports whether this configuration owns it.
func (s *Store) read(ctx context.Context, role string, into client.Object) (own bool, err error) {
	name := OwnedObjectMeta(&s.owner, role).Name
	if err := s.client.Get(ctx, client.ObjectKey{Namespace: s.owner.Namespace, Name: name}, into); err != nil {
		return false, keyError("reading "+name, client.IgnoreNotFound(err))
	}
	if into.GetLabels()[RoleLabel] != role {
		return false, fmt.Errorf("%s %w", name, errNotOurs)
	}
	return BelongsTo(into, &s.owner), nil
}

// write creates or updates the object for a role. old is an empty object to read the current one into.
func (s *Store) write(ctx context.Context, role string, old, next client.Object) error {
	_, err := s.read(ctx, role, old)
	if err != nil {
		return err
	}
	if next.SetResourceVersion(old.GetResourceVersion()); old.GetResourceVersion() == "" {
		err = s.client.Create(ctx, next)
	} else {
		err = s.client.Update(ctx, next)
	}
	return keyError("storing "+next.GetName(), err)
}

func (s *Store) loadInventory(ctx context.Context) (inventory, error) {
	var cm corev1.ConfigMap
	if own, err := s.read(ctx, RoleInventory, &cm); err != nil || !own {
		return inventory{}, err
	}
	return decodeInventory(&cm)
}

func decodeInventory(cm *corev1.ConfigMap) (inventory, error) {
	var stored storedInventory
	if err := decode(cm.BinaryData[storeKey], &stored); err != nil {
		return nil, fmt.Errorf("ConfigMap %s: %w", cm.Name, err)
	}
	entries := make(inventory, len(stored.Objects))
	for _, e := range stored.Objects {
		if e.Group == "authorization.openshift.io" && e.Kind != "RoleBindingRestriction" {
			e.Group = rbacGroup // The first release listed roles and bindings under the group of their file.
		}
		entries[object.ID{Group: e.Group, Kind: e.Kind, Namespace: e.Namespace, Name: e.Name}] = e.UID
	}
	return entries, nil
}

// otherInventories returns what the other configurations of the namespace have applied, or nil for a nil store.
func (s *Store) otherInventories(ctx context.Context) (inventory, error) {
	if s == nil {
		return nil, nil
	}
	var list corev1.ConfigMapList
	if err := s.client.List(ctx, &list, client.InNamespace(s.owner.Namespace),
		client.MatchingLabels{RoleLabel: RoleInventory}); err != nil {
		return nil, fmt.Errorf("reading the other inventories: %w", err)
	}
	all := inventory{}
	for i := range list.Items {
		if list.Items[i].Name == OwnedObjectMeta(&s.owner, RoleInventory).Name {
			continue
		}
		entries, err := decodeInventory(&list.Items[i])
		if err != nil {
			// It may list any object, so none is safe to prune.
			return nil, err
		}
		for id, uid := range entries {
			all[id], all[projectAlias(id)] = uid, uid
		}
	}
	return all, nil
}

func (s *Store) saveInventory(ctx context.Context, entries inventory) error {
	stored := storedInventory{Version: storeVersion}
	for _, id := range slices.SortedFunc(maps.Keys(entries), compareIDs) {
		stored.Objects = append(stored.Objects, storedEntry{id.Group, id.Kind, id.Namespace, id.Name, entries[id]})
	}
	data, err := encode(stored)
	if err != nil {
		return err
	}
	next := &corev1.ConfigMap{
		ObjectMeta: OwnedObjectMeta(&s.owner, RoleInventory), BinaryData: map[string][]byte{storeKey: data},
	}
	return s.write(ctx, RoleInventory, &corev1.ConfigMap{}, next)
}

// LoadOutput returns the output that was last admitted, or nil if none is stored.
func (s *Store) LoadOutput(ctx context.Context) (*Output, error) {
	var secret corev1.Secret
	if own, err := s.read(ctx, RoleApplied, &secret); err != nil || !own {
		return nil, err
	}
	var stored storedOutput
	if err := decode(secret.Data[storeKey], &stored); err != nil {
		return nil, fmt.Errorf("Secret %s: %w", secret.Name, err) //nolint:staticcheck // A kind keeps its capital.
	}
	return stored.Output, nil
}

// saveOutput stores the output in a Secret, since it may contain Secrets.
func (s *Store) saveOutput(ctx context.Context, out *Output) (warnings []string, err error) {
	if s.savedDigest == out.Digest {
		return s.warnings, nil
	}
	old, err := s.LoadOutput(ctx)
	if err != nil {
		return nil, err
	}
	if old == nil || old.Digest != out.Digest {
		if warnings, err = s.replaceOutput(ctx, out, old != nil); err != nil {
			s.savedDigest = ""
			return nil, err
		}
	}
	s.savedDigest, s.warnings = out.Digest, warnings
	return warnings, nil
}

func (s *Store) replaceOutput(ctx context.Context, out *Output, exists bool) (warnings []string, err error) {
	data, err := encode(storedOutput{storeVersion, out})
	if err != nil {
		return nil, err
	}
	next := &corev1.Secret{ObjectMeta: OwnedObjectMeta(&s.owner, RoleApplied), Data: map[string][]byte{storeKey: data}}
	if len(data) <= maxStored {
		return nil, s.write(ctx, RoleApplied, &corev1.Secret{}, next)
	}
	// An older output must not stay: repairing towards it would undo this one.
	if exists {
		if err := s.client.Delete(ctx, next); err != nil && !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("removing %s: %w", next.Name, err)
		}
	}
	return []string{
		fmt.Sprintf("the output is over %d KiB compressed, and is not stored: after a restart, "+
			"drift is repaired only once a run has passed", maxStored>>10),
	}, nil
}

func encode[T storedInventory | storedOutput | storedHold](value T) ([]byte, error) {
	var data bytes.Buffer
	w := gzip.NewWriter(&data)
	err := errors.Join(json.NewEncoder(w).Encode(value), w.Close())
	return data.Bytes(), err
}

// decode quotes nothing of the data in its errors.
func decode[T storedInventory | storedOutput | storedHold](data []byte, into *T) error {
	damaged := errors.New("it is damaged; delete it")
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return damaged
	}
	text, err := io.ReadAll(io.LimitReader(r, maxInflated))
	var header struct {
		Version int `json:"version"`
	}
	if err != nil || json.Unmarshal(text, &header) != nil {
		return damaged
	}
	if err := checkVersion(header.Version, storeVersion); err != nil {
		return err
	}
	// This decoder keeps integers as int64, as unstructured objects need.
	if utiljson.Unmarshal(text, into) != nil {
		return damaged
	}
	return nil
}
