"""Makes the calls of the findings in OpenCV. Run it as `pitchspec sanitize -- python opencv_umat.py`."""

import cv2
import numpy as np

random = np.random.default_rng(0)
for height, width in ((64, 96), (37, 53)):
    grey = cv2.GaussianBlur(random.integers(0, 256, (height, width), dtype=np.uint8), (3, 3), 0)
    cv2.warpAffine(cv2.UMat(grey), np.float32([[1, 0.1, 2], [0.1, 1, 3]]), (width, height)).get()
    cv2.Canny(cv2.UMat(grey), 30, 90).get()
    cv2.fastNlMeansDenoising(cv2.UMat(grey), None, 10, 5, 9).get()
    cv2.matchTemplate(cv2.UMat(grey), cv2.UMat(grey[5:14, 5:14].copy()), cv2.TM_CCOEFF_NORMED).get()
