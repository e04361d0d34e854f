// Copies a chosen file into the text box that its data-into names. Without it, the text is pasted.
"use strict";

const LARGEST = 500000;

for (const picker of document.querySelectorAll("input[type=file][data-into]")) {
  picker.closest("label").hidden = false;
  picker.addEventListener("change", async () => {
    const [file] = picker.files;
    picker.setCustomValidity(file?.size > LARGEST ? "This file is over 500 KB." : "");
    if (picker.reportValidity() && file) picker.form.elements[picker.dataset.into].value = await file.text();
  });
}
