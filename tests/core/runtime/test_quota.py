def test_a_cpu_quota_limits_compute_units_and_threads(python):
    printed = python(
        """
        from workbench.core.runtime import host
        host.usable_cores = lambda: 1
        import numpy as np, workbench as wb

        device = wb.use(wb.queue().device if wb.queue().device.kind == "cpu" else "cpu").device
        kernel = wb.build(
            "__kernel void f(__global float *y) { float v = get_global_id(0);"
            "for (int k = 0; k < 20000; k++) v = sqrt(v + 1); y[get_global_id(0)] = v; }"
        )["f"]
        trace = wb.trace(kernel.bind(np.zeros(4096, "f4"), global_size=4096, local_size=64))
        print(device.compute_units, trace.peak)
        """
    )
    assert printed == "1 1\n"
