package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/daytwo-dev/daytwo/internal/controller/admission"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
)

// sampleUser is the user in the requests that are built from objects, unless --as names another.
const sampleUser = "user"

// admissionResult is one request and its verdict.
type admissionResult struct {
	Request string `json:"request"`
	admission.Verdict
}

// tryAdmission prints an admission's verdict on each request of the input files. It needs no cluster.
func (r *renderCommand) tryAdmission(ctx context.Context) error {
	a := r.file.Admission
	if r.diff || len(r.inputs) == 0 && r.old == "" {
		return fmt.Errorf(
			"%s %s is tried on an object or an AdmissionReview; give its file with --input, and no --diff",
			a.Kind, a.Name)
	}
	if a.Kind == "Admission" {
		a.Namespace = cmp.Or(r.conn.namespaceFlag(), a.Namespace, metav1.NamespaceDefault)
	}
	if why := admission.OverLimitReason(a); why != "" {
		r.note("Warning: the operator would not put this admission in force: " + why + "\n")
	}
	requests, err := r.requests(a.Namespace)
	if err != nil {
		return err
	}
	libraries, all := r.file.Libraries(a.Namespace, r.libraryNamespace), []admissionResult{}
	for _, request := range requests {
		id := object.ID{Kind: request.Kind.Kind, Namespace: request.Namespace, Name: request.Name}
		what := fmt.Sprintf("%s of %s", request.Operation, id)
		if why := admission.SkipReason(a, request); why != "" {
			r.note(fmt.Sprintf("Warning: the API server would not ask this admission about the %s: %s\n", what, why))
		}
		verdict, trace, err := admission.Try(ctx, r.pool, a.Spec, libraries, request)
		if r.note(trace); err != nil {
			return r.file.LocateError(fmt.Errorf("%s: %w", what, err), libraries)
		}
		if all = append(all, admissionResult{what, verdict}); r.out.format == "json" {
			continue
		}
		text, err := yaml.Marshal(all[len(all)-1])
		if err == nil {
			_, err = io.WriteString(r.cmd.OutOrStdout(), "---\n"+string(text))
		}
		if err != nil {
			return err
		}
	}
	if r.out.format == "json" {
		return writeJSON(r.cmd.OutOrStdout(), all)
	}
	return nil
}

// requests builds the admission requests. An AdmissionReview is used as it is. Any other object becomes a CREATE, an
// UPDATE if --old has it too, or a DELETE if only --old has it.
func (r *renderCommand) requests(namespace string) (requests []admissionv1.AdmissionRequest, _ error) {
	var olds []object.Manifest
	if r.old != "" {
		var err error
		if olds, err = r.readObjects(r.old, namespace); err != nil {
			return nil, err
		}
	}
	unmatched := map[object.ID]*unstructured.Unstructured{}
	for _, old := range olds {
		unmatched[old.ID()] = old.Unstructured
	}
	add := func(obj, old *unstructured.Unstructured) error {
		request, err := admission.RequestFor(obj, old)
		as := r.conn.overrides.AuthInfo
		request.UserInfo.Username = cmp.Or(as.Impersonate, sampleUser)
		request.UserInfo.Groups = append(as.ImpersonateGroups, "system:authenticated")
		requests = append(requests, request)
		return err
	}
	for _, path := range r.inputs {
		objects, err := r.readObjects(path, namespace)
		if err != nil {
			return nil, err
		}
		for _, obj := range objects {
			var review admissionv1.AdmissionReview
			if obj.GetKind() != "AdmissionReview" {
				err = add(obj.Unstructured, unmatched[obj.ID()])
				delete(unmatched, obj.ID())
			} else if _, err = obj.Into(&review); err == nil && review.Request == nil {
				err = object.Faultf(obj.File, obj.Line, "the AdmissionReview has no request")
			} else if err == nil {
				requests = append(requests, *review.Request)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	var err error
	for _, old := range olds {
		if unmatched[old.ID()] != nil {
			err = errors.Join(err, add(nil, old.Unstructured))
		}
	}
	return requests, err
}

// readObjects parses a file, and sets the namespace on the objects that have none.
func (r *renderCommand) readObjects(path, namespace string) ([]object.Manifest, error) {
	data, err := r.read(path)
	if err != nil {
		return nil, err
	}
	objects, err := manifest.Parse(path, data)
	if err == nil && len(objects) == 0 {
		err = object.Faultf(path, 0, "the file is empty; expected an object or an AdmissionReview")
	}
	for _, obj := range objects {
		obj.SetNamespace(cmp.Or(obj.GetNamespace(), namespace, r.conn.namespaceFlag()))
	}
	return objects, err
}
