/*
 * The calls that lie inside a sample, as Python built-ins: one through ctypes costs thousands of cycles.
 *
 * What this needs of Python's stable ABI is declared here, since Python's headers are per architecture.
 */
#include <pmuboot.h>

typedef struct PyObject PyObject;
typedef struct {
    const char *name;
    PyObject *(*call)(PyObject *self, PyObject *nothing);
    int flags;
    const char *doc;
} PyMethodDef;
enum { METH_NOARGS = 4 };

PyObject *PyCFunction_NewEx(PyMethodDef *method, PyObject *self, PyObject *module);
void *PyLong_AsVoidPtr(PyObject *number);
PyObject *PyLong_FromLong(long number);
PyObject *PyObject_CallObject(PyObject *callable, PyObject *arguments);
PyObject *PyErr_Occurred(void);
void Py_DecRef(PyObject *object);

/* _library.py's Span. */
struct span {
    const pmuboot_pmu *pmu;
    pmuboot_measurement measurement;
    pmuboot_sample sample;
};

static PyObject *start(PyObject *address, PyObject *nothing)
{
    struct span *span = PyLong_AsVoidPtr(address);
    (void)nothing;
    return PyLong_FromLong(pmuboot_start(span->pmu, &span->measurement));
}

static PyObject *stop(PyObject *address, PyObject *nothing)
{
    struct span *span = PyLong_AsVoidPtr(address);
    (void)nothing;
    return PyLong_FromLong(pmuboot_stop(span->pmu, &span->measurement, &span->sample));
}

/* A built-in that starts or stops the span at `address`, and gives the result. */
PyObject *pmuboot_python_bind(PyObject *address, int stops)
{
    static PyMethodDef methods[] = {{"start", start, METH_NOARGS, NULL}, {"stop", stop, METH_NOARGS, NULL}};
    return PyCFunction_NewEx(&methods[stops != 0], address, NULL);
}

/* The work of pmuboot_repeat(). After an exception it does nothing more, and ctypes raises that. */
void pmuboot_python_call(void *callable)
{
    if (!PyErr_Occurred())
        Py_DecRef(PyObject_CallObject(callable, NULL));
}
