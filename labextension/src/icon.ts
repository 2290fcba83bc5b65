import { LabIcon } from "@jupyterlab/ui-components";

import chip from "../style/chip.svg";

export const chipIcon = new LabIcon({ name: "kernel-workbench:chip", svgstr: chip });
