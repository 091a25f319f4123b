package managedresource

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/engine/jsonnet"
)

// LibraryView resolves imports to JsonnetLibraries, as seen from one namespace.
type LibraryView struct {
	// local is empty for a ClusterAdmission.
	local, shared string
	// get returns nil for a library that does not exist.
	get      func(types.NamespacedName) (*v1alpha1.JsonnetLibrary, error)
	revision func() uint64
}

// Scope implements jsonnet.Libraries.
func (v LibraryView) Scope() string { return v.local }

// Revision implements jsonnet.Libraries.
func (v LibraryView) Revision() uint64 { return v.revision() }

// LibraryOf returns the library that a resolved path lies in.
func (v LibraryView) LibraryOf(path string) types.NamespacedName {
	shared, name, _ := jsonnet.SplitPath(path)
	if shared {
		return types.NamespacedName{Namespace: v.shared, Name: name}
	}
	return types.NamespacedName{Namespace: v.local, Name: name}
}

// File implements jsonnet.Libraries.
func (v LibraryView) File(path string) (string, error) {
	name := v.LibraryOf(path)
	if name.Namespace == "" {
		return "", errors.New("a ClusterAdmission has no libraries of its own; import a shared one as lib/NAME/KEY")
	}
	library, err := v.get(name)
	if err != nil {
		return "", fmt.Errorf("reading JsonnetLibrary %s: %w", name, err)
	}
	if library == nil {
		return "", fmt.Errorf("JsonnetLibrary %s not found", name)
	}
	_, _, key := jsonnet.SplitPath(path)
	text, found := library.Spec.Data[key]
	if !found {
		return "", fmt.Errorf("key %q not found in JsonnetLibrary %s", key, name)
	}
	return text, nil
}

// LibraryStore holds the cluster's libraries. It copies the informer's index, so that a library and the revision that
// the Jsonnet subprocesses check change atomically.
type LibraryStore struct {
	// HasSynced tells whether all libraries have arrived.
	HasSynced func() bool

	shared    string
	mu        sync.RWMutex
	libraries map[types.NamespacedName]*v1alpha1.JsonnetLibrary
	revisions map[string]uint64
}

// FollowLibraries keeps a store current, and calls changed when a library's files change.
func FollowLibraries(
	ctx context.Context, informers cache.Informers, shared string, changed func(types.NamespacedName),
) (*LibraryStore, error) {
	informer, err := informers.GetInformer(ctx, &v1alpha1.JsonnetLibrary{})
	if err != nil {
		return nil, err
	}
	s := &LibraryStore{
		shared: shared, libraries: map[types.NamespacedName]*v1alpha1.JsonnetLibrary{}, revisions: map[string]uint64{},
	}
	handle := func(obj any, exists bool) {
		name, err := toolscache.DeletionHandlingObjectToName(obj)
		library, _ := obj.(*v1alpha1.JsonnetLibrary)
		if !exists {
			library = nil
		}
		if err == nil && s.set(name.AsNamespacedName(), library) {
			changed(name.AsNamespacedName())
		}
	}
	registration, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { handle(obj, true) },
		UpdateFunc: func(_, obj any) { handle(obj, true) },
		DeleteFunc: func(obj any) { handle(obj, false) },
	})
	if err != nil {
		return nil, err
	}
	s.HasSynced = registration.HasSynced
	return s, nil
}

func (s *LibraryStore) set(name types.NamespacedName, library *v1alpha1.JsonnetLibrary) (changed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.libraries[name]
	if s.libraries[name] = library; library == nil {
		delete(s.libraries, name)
	}
	if old != nil && library != nil && maps.Equal(old.Spec.Data, library.Spec.Data) {
		return false
	}
	s.revisions[name.Namespace]++
	return true
}

// View returns what a template in the namespace can import. With the empty
// namespace, that is the shared libraries alone.
func (s *LibraryStore) View(namespace string) LibraryView {
	return LibraryView{
		local: namespace, shared: s.shared,
		get: func(name types.NamespacedName) (*v1alpha1.JsonnetLibrary, error) {
			s.mu.RLock()
			defer s.mu.RUnlock()
			return s.libraries[name], nil
		},
		revision: func() uint64 {
			s.mu.RLock()
			defer s.mu.RUnlock()
			return s.revisions[namespace] + s.revisions[s.shared]
		},
	}
}
